enum colour { RED, GREEN = 5, BLUE = -1 };
typedef struct { unsigned low : 3; int high : 9; } bits;
struct node { struct node *next; union { int whole; char bytes[4]; }; double weights[2][2]; };
struct large { long a, b, c, d; };
int counter = 7;
static const char *greeting = "hello";
_Thread_local long per_thread = 11;

static int sum(int count, struct large by_value, ...) {
    static int calls;
    int lengths[count];
    for (int i = 0; i < count; i++) {
        int square = i * i;
        lengths[i] = square;
    }
    calls++;
    return lengths[count - 1] + by_value.d; // stop
}

int main(void) {
    struct node node = {&node, {65}, {{1.5, 2}, {3, 4}}};
    enum colour colour = BLUE;
    bits flags = {5, -3};
    int (*function)(int, struct large, ...) = sum;
    int result = 1;
    result += function(3, (struct large){1, 2, 3, 4});
    return result + (colour + flags.low + *greeting + per_thread + node.whole) * 0;
}
