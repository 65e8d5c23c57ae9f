#include "report/text/short_name.h"

#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "report/text/function_name.h"

namespace stacktap::report::testing {
namespace {

using Names = std::vector<std::string>;

TEST_CASE("a long name gives up its least telling parts first") {
  const std::string name = "void app::io::Reader<std::vector<int> >::fill<char>(char*, unsigned long) const";
  CHECK(short_name(name, 100) == name);
  CHECK(short_name(name, 70) == "void app::io::Reader<std::vector<int> >::fill<char>(...) const");
  CHECK(short_name(name, 50) == "void app::io::Reader<...>::fill<...>(...) const");
  CHECK(short_name(name, 45) == "app::io::Reader<...>::fill<...>");
  CHECK(short_name(name, 26) == "...Reader<...>::fill<...>");
  CHECK(short_name(name, 15) == "...Reader::fill");
  CHECK(short_name("app::detail::Parser::Rule::operator()", 20) == "...Rule::operator()");
  CHECK(short_name("Log<wchar_t>::operator<<(unsigned long)", 25) == "Log<...>::operator<<(...)");
  CHECK(short_name("load_prices::{lambda#1}::operator()", 24) == "load_prices::{lambda#1}");
  CHECK(short_name("app::detail::idle(long) [shares code with work, rest]", 24) == "...detail::idle [shared]");
  CHECK(short_name("ééééééééé", 10) == "é...éé");
}

TEST_CASE("a Rust, Go or Java name keeps its type and its method") {
  CHECK(short_name("<Lexer<Bytes> as Iterator>::next", 31) == "<Lexer<...> as Iterator>::next");
  const std::string rust = "<shop::cart::Cart as core::fmt::Display>::fmt";
  CHECK(short_name(rust, 24) == "<Cart as Display>::fmt");
  CHECK(short_name(rust, 12) == "Cart::fmt");
  CHECK(short_name("shop::orders::load::{{closure}}", 21) == "...load::{{closure}}");
  CHECK(short_name("github.com/acme/shop/cart.(*Basket).Add", 22) == "...cart.(*Basket).Add");
  CHECK(short_name("github.com/acme/shop/cart.(*Basket).Add.func1", 22) == "...(*Basket).Add.func1");
  CHECK(short_name("long com.acme.shop.Cart.total(java.util.List, int)", 14) == "...Cart.total");
  CHECK(short_name("com/acme/shop/Cart.total", 14) == "...Cart.total");
}

TEST_CASE("a library function is called what its caller calls it") {
  CHECK(plain_name("std::__cxx11::list<int, std::allocator<int> >::push_back(int const&)") == "std::list::push_back");
  CHECK(plain_name("__memmove_avx_unaligned_erms") == "memmove");
  CHECK(plain_name("memmove@plt") == "memmove");
}

TEST_CASE("names that would shorten alike get the words that tell them apart") {
  CHECK(short_names(Names{"pack<unsigned long, Ascending>", "pack<unsigned long, Descending>", "main"}, 24) ==
        Names{"pack<...> (Ascending)", "pack<...> (Descending)", "main"});
  CHECK(short_names(Names{"billing::storage::Table::flush", "search::storage::Table::flush"}, 24) ==
        Names{"Table::flush (billing)", "...Table::flush (search)"});
}

TEST_CASE("different labels never shorten alike, and equal ones always do") {
  const Names pieces = {"app::", "Reader", "<int>", "<long>", "(char)", "::", ".",
                        "/",     "fill",   " as ",  "<",      ">",      "é",  "(*T)"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 200; ++round) {
    Names labels(30);
    for (std::string& label : labels) {
      for (auto count = 1 + random() % 9; count > 0; --count) label += pieces[random() % pieces.size()];
    }
    labels.push_back(labels.front());
    const std::size_t width = 8 + random() % 30;
    const Names names = short_names(labels, width);
    REQUIRE(std::set(names.begin(), names.end()).size() == std::set(labels.begin(), labels.end()).size());
    REQUIRE(names.front() == names.back());
    REQUIRE(std::ranges::max(names, {}, &std::string::size).size() <= width);
  }
}

}  // namespace
}  // namespace stacktap::report::testing
