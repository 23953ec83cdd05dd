// Shortest paths, connected parts and a spanning tree of a random road map: vectors, heaps, sorting and lambdas.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <functional>
#include <limits>
#include <numeric>
#include <queue>
#include <random>
#include <tuple>
#include <vector>

struct Road {
    int from, to;
    uint32_t length;
};

using Map = std::vector<std::vector<Road>>;

static std::vector<Road> random_roads(int towns, std::mt19937 &random) {
    std::vector<Road> roads;
    std::generate_n(std::back_inserter(roads), 5 * towns, [&] {
        int from = random() % towns;
        return Road{from, int((from + 1 + random() % 200) % towns), uint32_t(1 + random() % 1000)};
    });
    return roads;
}

static Map connect(int towns, const std::vector<Road> &roads) {
    Map map(towns);
    for (const auto &road : roads) {
        map[road.from].push_back(road);
        map[road.to].push_back({road.to, road.from, road.length});
    }
    return map;
}

static uint64_t total_distance(const Map &map, int start) {
    constexpr auto unreached = std::numeric_limits<uint64_t>::max();
    using Visit = std::pair<uint64_t, int>;
    std::vector<uint64_t> distances(map.size(), unreached);
    std::priority_queue<Visit, std::vector<Visit>, std::greater<>> visits;
    visits.emplace(distances[start] = 0, start);
    while (!visits.empty()) {
        auto [distance, town] = visits.top();
        visits.pop();
        if (distance > distances[town]) continue;
        for (const auto &road : map[town])
            if (distance + road.length < distances[road.to])
                visits.emplace(distances[road.to] = distance + road.length, road.to);
    }
    distances.erase(std::remove(distances.begin(), distances.end(), unreached), distances.end());
    return std::accumulate(distances.begin(), distances.end(), uint64_t{0});
}

static int most_hops(const Map &map, int start) {
    std::vector<int> hops(map.size(), -1);
    std::deque<int> waiting{start};
    for (hops[start] = 0; !waiting.empty(); waiting.pop_front())
        for (const auto &road : map.at(waiting.front()))
            if (hops.at(road.to) < 0) {
                hops[road.to] = hops[road.from] + 1;
                waiting.push_back(road.to);
            }
    return *std::max_element(hops.begin(), hops.end());
}

static uint64_t spanning_tree(int towns, std::vector<Road> roads) {
    std::sort(roads.begin(), roads.end(), [](const Road &a, const Road &b) {
        return std::tie(a.length, a.from, a.to) < std::tie(b.length, b.from, b.to);
    });
    std::vector<int> parents(towns);
    std::iota(parents.begin(), parents.end(), 0);
    auto root = [&](int town) {
        while (parents[town] != town) town = parents[town] = parents[parents[town]];
        return town;
    };
    uint64_t length = 0;
    for (const auto &road : roads)
        if (int a = root(road.from), b = root(road.to); a != b) {
            parents[a] = b;
            length += road.length;
        }
    return length;
}

int main() {
    std::mt19937 random(7);
    for (int round = 0; round < 12; round++) {
        int towns = 10000 + 500 * round, hops = 0;
        auto roads = random_roads(towns, random);
        auto map = connect(towns, roads);
        uint64_t distance = 0;
        for (int start = 0; start < 8; start++) {
            distance += total_distance(map, start * 1000);
            hops += most_hops(map, start * 1000);
        }
        std::printf("%lu %d %lu\n", distance, hops, spanning_tree(towns, roads));
    }
}
