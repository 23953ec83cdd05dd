// flags: -std=c++17
// Containers, streams, virtual calls and threads: inline functions, static locals and vtables from real headers.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <variant>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual double area() const = 0;
};

struct Named {
    std::string name = "shape";
    virtual std::string label() const { return name; }
};

struct Square : Named, virtual Shape {
    double side;
    explicit Square(double side) : side(side) {}
    double area() const override { return side * side; }
    std::string label() const override { return name + " with a side of " + std::to_string(int(side)); }
};

static int next_ticket() {
    thread_local std::vector<int> issued;
    static const std::string prefix = "four";
    issued.push_back(0);
    return issued.size() + prefix.size();
}

int main() {
    std::vector<std::unique_ptr<Shape>> shapes;
    for (int side : {5, 2, 9, 4}) shapes.push_back(std::make_unique<Square>(side));
    std::sort(shapes.begin(), shapes.end(), [](auto &a, auto &b) { return a->area() < b->area(); });
    std::map<std::string, std::variant<int, double>> areas;
    for (auto &shape : shapes) areas[dynamic_cast<Named &>(*shape).label()] = shape->area() / 2;
    areas["none"] = 0;
    for (auto &[label, area] : areas) std::visit([&label = label](auto it) { std::cout << label << ": " << it << '\n'; }, area);

    double (Shape::*measure)() const = &Shape::area;
    std::function<double(int)> area_of = [&](int index) { return (*shapes.at(index).*measure)(); };
    try {
        for (int index = 2;; index++) std::cout << area_of(index) << ' ';
    } catch (const std::out_of_range &) {
        std::cout << "end\n";
    }

    next_ticket();
    std::thread([] { std::cout << next_ticket() << ' '; }).join();
    std::cout << next_ticket() << std::endl;
}
