#include <map>
#include <string>
#include <vector>

namespace shapes {
struct Shape {
    virtual ~Shape() = default;
    virtual int corners() const { return 0; }
    static int made;
};
int Shape::made = 2;
enum class Fill : unsigned char { Empty, Solid = 200 };
template <typename T, int N> struct Polygon : virtual Shape {
    T sides[N];
    Fill fill = Fill::Solid;
    int corners() const override { return N; }
};
} // namespace shapes

__attribute__((noinline)) int look(std::string name, const std::vector<int> &numbers, std::map<int, std::string> &names,
                                   shapes::Shape *shape) {
    return name.size() + numbers.size() + names.size() + shape->corners(); // stop
}

int main() {
    std::vector<int> numbers{1, 2, 3};
    std::map<int, std::string> names{{1, "one"}, {2, "two"}};
    shapes::Polygon<short, 3> triangle;
    triangle.sides[0] = 3, triangle.sides[1] = 4, triangle.sides[2] = 5;
    return look("name", numbers, names, &triangle) != 12;
}
