// Indexes a random text and queries the index: strings, hash tables, trees, smart pointers and virtual calls.
#include <algorithm>
#include <cstdio>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

using Lines = std::vector<int>;
using Index = std::unordered_map<std::string, Lines>;

static std::string random_text(std::minstd_rand &random, int words) {
    static const std::vector<std::string> syllables{"ka", "lo", "mi", "nu", "ra", "se", "ti", "vo", "an", "el", "or", "ush"};
    std::string text;
    for (int word = 1; word <= words; word++) {
        for (int count = 1 + random() % 4; count > 0; count--) text += syllables[random() % syllables.size()];
        text += word % 12 ? ' ' : '\n';
    }
    return text;
}

static std::optional<std::string_view> next_part(std::string_view &rest, char separator) {
    if (rest.empty()) return std::nullopt;
    auto end = std::find(rest.begin(), rest.end(), separator);
    auto part = rest.substr(0, end - rest.begin());
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    return part;
}

static Index index_of(std::string_view text) {
    Index index;
    for (int number = 0; auto line = next_part(text, '\n'); number++)
        while (auto word = next_part(*line, ' '))
            if (auto &lines = index[std::string(*word)]; lines.empty() || lines.back() != number) lines.push_back(number);
    return index;
}

struct Query {
    virtual ~Query() = default;
    virtual Lines lines(const Index &index) const = 0;
};

struct Word final : Query {
    std::string word;
    explicit Word(std::string word) : word(std::move(word)) {}
    Lines lines(const Index &index) const override { return index.at(word); }
};

struct Pair final : Query {
    std::unique_ptr<Query> left, right;
    bool needs_both;
    Lines lines(const Index &index) const override {
        Lines a = left->lines(index), b = right->lines(index), result;
        if (needs_both) std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
        else std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
        return result;
    }
};

static std::unique_ptr<Query> random_query(std::minstd_rand &random, const std::vector<std::string> &words, int depth) {
    if (depth == 0) return std::make_unique<Word>(words[random() % 200]);
    auto pair = std::make_unique<Pair>();
    pair->left = random_query(random, words, depth - 1);
    pair->right = random_query(random, words, depth - 1);
    pair->needs_both = depth == 3;
    return pair;
}

static std::vector<std::string> by_frequency(const Index &index) {
    std::vector<std::pair<size_t, std::string>> counted;
    for (const auto &[word, lines] : index) counted.emplace_back(lines.size(), word);
    std::stable_sort(counted.begin(), counted.end(), std::greater<>());
    std::vector<std::string> words;
    std::transform(counted.begin(), counted.end(), std::back_inserter(words), [](auto &entry) { return entry.second; });
    return words;
}

static size_t most_anagrams(const std::vector<std::string> &words) {
    std::map<std::string, std::set<std::string>> groups;
    for (const auto &word : words) {
        auto letters = word;
        std::sort(letters.begin(), letters.end());
        groups[letters].insert(word);
    }
    auto is_smaller = [](const auto &a, const auto &b) { return a.second.size() < b.second.size(); };
    return std::max_element(groups.begin(), groups.end(), is_smaller)->second.size();
}

int main() {
    std::minstd_rand random(11);
    for (int round = 0; round < 8; round++) {
        auto index = index_of(random_text(random, 150000));
        auto words = by_frequency(index);
        size_t found = 0;
        for (int query = 0; query < 800; query++) found += random_query(random, words, 3)->lines(index).size();
        std::printf("%zu %s %zu %zu\n", words.size(), words.front().c_str(), found, most_anagrams(words));
    }
}
