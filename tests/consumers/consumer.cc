// A user's program in C++. It prints the version once a parallel loop has filled a vector.
#include <algorithm>
#include <iostream>
#include <mstasks.h>
#include <vector>

int main() {
    std::vector<int> items(100000);
    const auto fill = [](size_t lo, size_t hi, void *arg) {
        std::fill_n(static_cast<int *>(arg) + lo, hi - lo, 1);
    };
    if (ms_parallel_for(0, items.size(), fill, items.data()) != MS_OK) return 1;
    if (std::count(items.begin(), items.end(), 0) != 0) return 1;
    std::cout << MS_VERSION << '\n';
}
