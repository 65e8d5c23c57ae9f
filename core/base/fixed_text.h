// Text built without the heap, the locale or stdio, for code that runs in the target.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace stacktap {

/// Always ends in a NUL. What does not fit is dropped, and `whole` says so.
template <std::size_t Capacity>
class FixedText {
 public:
  FixedText() noexcept { clear(); }

  void clear() noexcept {
    text_[0] = '\0';
    size_ = 0;
    whole_ = true;
  }

  FixedText& operator<<(std::string_view more) noexcept {
    for (const char letter : more) {
      whole_ = whole_ && size_ + 1 < Capacity;
      if (whole_) text_[size_++] = letter;
    }
    text_[size_] = '\0';
    return *this;
  }

  FixedText& operator<<(std::uint64_t number) noexcept {
    std::array<char, 20> digits{};
    std::size_t first = digits.size();
    do {
      digits[--first] = static_cast<char>('0' + number % 10);
      number /= 10;
    } while (number != 0);
    return *this << std::string_view(&digits[first], digits.size() - first);
  }

  [[nodiscard]] const char* c_str() const noexcept { return text_.data(); }
  [[nodiscard]] std::string_view view() const noexcept { return {text_.data(), size_}; }
  [[nodiscard]] bool whole() const noexcept { return whole_; }

 private:
  std::array<char, Capacity> text_;
  std::size_t size_;
  bool whole_;
};

/// Removes a decimal number, and one separator after it, from the front of `text`.
constexpr std::uint64_t take_number(std::string_view& text) noexcept {
  std::uint64_t number = 0;
  for (; !text.empty() && text.front() >= '0' && text.front() <= '9'; text.remove_prefix(1)) {
    number = number * 10 + static_cast<std::uint64_t>(text.front() - '0');
  }
  if (!text.empty()) text.remove_prefix(1);
  return number;
}

}  // namespace stacktap
