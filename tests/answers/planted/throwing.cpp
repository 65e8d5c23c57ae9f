// Tells words from numbers by catching an exception.
#include <stdexcept>
#include <string>

#include "rounds.h"

OUT_OF_LINE bool is_number(const std::string& field) {
  try {
    return std::stoi(field) >= 0;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

int main() {
  while (has_time_left() != 0) {
    for (int row = 0; row < 200; ++row) g_sink = is_number("none") ? 1 : 0;
    honest_work(30000);
  }
}
