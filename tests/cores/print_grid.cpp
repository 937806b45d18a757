// For each line of rows, columns and threads, prints the height and width of a product's pieces.
#include <iostream>

#include "kernels/grid.hpp"

int main() {
  for (linwise::Index rows, cols, threads; std::cin >> rows >> cols >> threads;) {
    const auto [height, width] = linwise::cut_into(int(threads), {rows, cols, 8, 8, 4});
    std::cout << height << " " << width << "\n";
  }
}
