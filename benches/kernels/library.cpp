// Small kernels on the standard containers and algorithms. Without an argument it lists them; with one it runs that.
#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

using u64 = std::uint64_t;
using u32 = std::uint32_t;
using u8 = std::uint8_t;
#define APART __attribute__((noinline))

static u64 state = 1;
static u32 random32() { return (state = state * 6364136223846793005 + 1442695040888963407) >> 32; }
template <class T> static std::vector<T> randoms(std::size_t count, u32 limit) {
    std::vector<T> values(count);
    for (T &value : values) value = T(random32() % limit);
    return values;
}
template <class F> static u64 repeat(int times, F work) {
    u64 sum = 0;
    for (int time = 0; time < times; time++) {
        asm volatile("" ::: "memory");
        sum = sum * 31 + u64(work());
    }
    return sum;
}

struct Circle { float radius; };
struct Box { float width, height; };
struct Dot {};
using Shape = std::variant<Circle, Box, Dot>;
struct Area {
    float operator()(Circle circle) const { return 3 * circle.radius * circle.radius; }
    float operator()(Box box) const { return box.width * box.height; }
    float operator()(Dot) const { return 0; }
};
APART float total_area(const std::vector<Shape> &shapes) {
    float sum = 0;
    for (const Shape &shape : shapes) sum += std::visit(Area{}, shape);
    return sum;
}
static u64 visit() {
    std::vector<Shape> shapes;
    for (int i = 0; i < 1000; i++) shapes.push_back(i % 3 == 0 ? Shape(Circle{float(i % 7)}) : i % 3 == 1 ? Shape(Box{2, float(i % 5)}) : Shape(Dot{}));
    return repeat(40000, [&] { return total_area(shapes); });
}

struct Vec4 { std::array<float, 4> lanes; };
static Vec4 operator+(Vec4 a, Vec4 b) {
    for (int i = 0; i < 4; i++) a.lanes[i] += b.lanes[i];
    return a;
}
static Vec4 operator*(Vec4 a, float factor) {
    for (float &lane : a.lanes) lane *= factor;
    return a;
}
APART void advance(std::vector<Vec4> &places, const std::vector<Vec4> &speeds, float time) {
    for (std::size_t i = 0; i < places.size(); i++) places[i] = places[i] + speeds[i] * time;
}
static u64 small_vectors() {
    std::vector<Vec4> places(500), speeds(500, Vec4{{1, 2, 3, 4}});
    return repeat(80000, [&] { return advance(places, speeds, .25f), places[7].lanes[2]; });
}

using Matrix = std::array<std::array<float, 4>, 4>;
APART Matrix product(const Matrix &a, const Matrix &b) {
    Matrix result{};
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            for (int k = 0; k < 4; k++) result[i][j] += a[i][k] * b[k][j];
    return result;
}
static u64 small_matrices() {
    Matrix turn{{{0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}}}, m{{{1, 2, 3, 4}, {5, 6, 7, 8}}};
    return repeat(4000000, [&] { return m = product(m, turn), m[1][2]; });
}

APART void scale(std::vector<std::complex<double>> &values, const std::vector<std::complex<double>> &terms, double factor) {
    for (std::size_t i = 0; i < values.size(); i++) values[i] = values[i] * factor + std::conj(terms[i]);
}
static u64 complex_numbers() {
    std::vector<std::complex<double>> values(500), terms(500, {3, 4});
    return repeat(80000, [&] { return scale(values, terms, .5), values[3].real(); });
}

APART u64 look_up(const std::vector<int> &sorted, const std::vector<int> &keys) {
    u64 sum = 0;
    for (int key : keys) sum += std::lower_bound(sorted.begin(), sorted.end(), key) - sorted.begin();
    return sum;
}
static u64 binary_search() {
    auto sorted = randoms<int>(4096, 1 << 20), keys = randoms<int>(50000, 1 << 20);
    std::sort(sorted.begin(), sorted.end());
    return repeat(30, [&] { return look_up(sorted, keys); });
}

APART int best_run(const std::vector<int> &values) {
    int best = 0, run = 0;
    for (int value : values) run = std::max(run + value - 50, 0), best = std::max(best, run);
    return best;
}
static u64 running_maximum() {
    auto values = randoms<int>(100000, 100);
    return repeat(400, [&] { return best_run(values); });
}

APART u32 checksum(const std::vector<u8> &bytes) {
    u32 crc = ~0u;
    for (u8 byte : bytes) {
        crc ^= byte;
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
    }
    return ~crc;
}
static u64 bitwise_crc() {
    auto bytes = randoms<u8>(50000, 256);
    return repeat(100, [&] { return checksum(bytes); });
}

APART u64 stir(const std::vector<u64> &words) {
    u64 a = 1, b = 2;
    for (u64 word : words) a = std::rotl(a + word, 13) ^ b, b = std::rotr(b, int(word & 63)) + a;
    return a ^ b;
}
static u64 rotations() {
    auto words = randoms<u64>(4000, ~0u);
    return repeat(8000, [&] { return stir(words); });
}

APART u64 measure(const std::vector<int> &a, const std::vector<int> &b) {
    return std::accumulate(a.begin(), a.end(), u64(0)) + std::inner_product(a.begin(), a.end(), b.begin(), 0) +
           std::count_if(a.begin(), a.end(), [](int value) { return value > 50; });
}
static u64 reductions() {
    auto a = randoms<int>(4000, 100), b = randoms<int>(4000, 100);
    return repeat(15000, [&] { return measure(a, b); });
}

APART u64 extremes(const std::vector<int> &values) {
    return *std::max_element(values.begin(), values.end()) - *std::min_element(values.begin(), values.end());
}
static u64 extreme_elements() {
    auto values = randoms<int>(4000, 100000);
    return repeat(4000, [&] { return extremes(values); });
}

APART void brighten(std::vector<u8> &out, const std::vector<u8> &a, const std::vector<u8> &b) {
    std::transform(a.begin(), a.end(), b.begin(), out.begin(), [](u8 x, u8 y) { return std::min(x + y, 255); });
}
static u64 saturation() {
    auto a = randoms<u8>(8000, 256), b = randoms<u8>(8000, 256), out = a;
    return repeat(100000, [&] { return brighten(out, a, b), out[17]; });
}

APART void rearrange(std::vector<int> &values, std::vector<int> &kept) {
    std::reverse(values.begin(), values.end());
    std::iota(kept.begin(), kept.end(), values[0]);
    std::replace(values.begin(), values.end(), 7, 8);
    std::fill(kept.begin(), kept.begin() + 1000, 5);
}
static u64 rearrangement() {
    auto values = randoms<int>(4000, 100), kept = values;
    return repeat(15000, [&] { return rearrange(values, kept), kept[2000]; });
}

static u64 sorting() {
    auto values = randoms<int>(20000, ~0u);
    return repeat(40, [&] { auto copy = values; return std::sort(copy.begin(), copy.end()), copy[99]; });
}
static u64 heap() {
    auto values = randoms<u32>(20000, ~0u);
    return repeat(40, [&] {
        std::priority_queue<u32> queue;
        u64 sum = 0;
        for (u32 value : values) queue.push(value);
        for (; !queue.empty(); queue.pop()) sum = sum * 3 + queue.top();
        return sum;
    });
}
static u64 ordered_map() {
    auto keys = randoms<int>(20000, 2000);
    return repeat(50, [&] { std::map<int, int> counts; for (int key : keys) counts[key]++; return counts.size() + counts[5]; });
}
static u64 hash_map() {
    auto keys = randoms<int>(20000, 2000);
    return repeat(300, [&] { std::unordered_map<int, int> counts; for (int key : keys) counts[key]++; return counts.size() + counts[5]; });
}
static u64 queue() {
    return repeat(2000, [&] {
        std::deque<int> waiting;
        u64 sum = 0;
        for (int i = 0; i < 10000; i++) {
            waiting.push_back(i);
            if (i % 3) sum += waiting.front(), waiting.pop_front();
        }
        return sum;
    });
}

APART static std::optional<int> number(std::string_view text) {
    int value = 0;
    for (char digit : text) {
        if (digit < '0' || digit > '9') return {};
        value = 10 * value + digit - '0';
    }
    return value;
}
static u64 parsing() {
    std::string text;
    for (int i = 0; i < 2000; i++) text += std::to_string(random32() % 100000) + (i % 9 ? " " : "x ");
    return repeat(2500, [&] {
        u64 sum = 0;
        for (std::string_view rest = text; !rest.empty();) {
            std::size_t end = rest.find(' ');
            sum += number(rest.substr(0, end)).value_or(1);
            rest.remove_prefix(end + 1);
        }
        return sum;
    });
}
static u64 appending() {
    auto letters = randoms<char>(5000, 26);
    return repeat(5000, [&] {
        std::string text;
        std::vector<std::pair<int, short>> marks;
        for (char letter : letters) {
            text.push_back('a' + letter);
            if (letter == 3) marks.emplace_back(text.size(), letter);
        }
        return text[77] + marks.size();
    });
}
static u64 sieve() {
    return repeat(300, [&] {
        auto composite = std::make_unique<std::bitset<65536>>();
        for (int i = 2; i < 256; i++)
            if (!composite->test(i))
                for (int j = i * i; j < 65536; j += i) composite->set(j);
        return composite->count();
    });
}
APART int edit_distance(const std::string &a, const std::string &b) {
    std::vector<int> row(b.size() + 1), next = row;
    std::iota(row.begin(), row.end(), 0);
    for (std::size_t i = 0; i < a.size(); i++, row.swap(next)) {
        next[0] = i + 1;
        for (std::size_t j = 0; j < b.size(); j++) next[j + 1] = std::min({next[j] + 1, row[j + 1] + 1, row[j] + (a[i] != b[j])});
    }
    return row.back();
}
static u64 dynamic_programming() {
    auto a = randoms<char>(500, 4), b = randoms<char>(500, 4);
    return repeat(120, [&] { return edit_distance({a.begin(), a.end()}, {b.begin(), b.end()}); });
}

int main(int count, char **arguments) {
#define KERNEL(name) {#name, name}
    const std::pair<const char *, u64 (*)()> kernels[] = {
        KERNEL(visit), KERNEL(small_vectors), KERNEL(small_matrices), KERNEL(complex_numbers), KERNEL(binary_search),
        KERNEL(running_maximum), KERNEL(bitwise_crc), KERNEL(rotations), KERNEL(reductions), KERNEL(extreme_elements),
        KERNEL(saturation), KERNEL(rearrangement), KERNEL(sorting), KERNEL(heap), KERNEL(ordered_map), KERNEL(hash_map),
        KERNEL(queue), KERNEL(parsing), KERNEL(appending), KERNEL(sieve), KERNEL(dynamic_programming),
    };
    for (auto [name, run] : kernels) {
        if (count == 1) std::puts(name);
        else if (!std::strcmp(name, arguments[1])) std::printf("%llu\n", (unsigned long long)run());
    }
}
