#include "report/page/narrow_labels.h"

#include <catch2/catch.hpp>

namespace stacktap::report::page {
namespace {

using Ladder = std::vector<std::string>;

TEST_CASE("a narrow box gives up outer scopes before what sets namesakes apart") {
  CHECK(narrow_labels("net::Reader::fill") == Ladder{"net::Reader::fill", "Reader::fill", "Rea…::fill", "fill"});
  CHECK(narrow_labels("storage::pack (long)") == Ladder{"storage::pack (long)", "pack (long)", "pack"});
  CHECK(narrow_labels("helper (util.c:1)") == Ladder{"helper (util.c:1)", "helper"});
  CHECK(narrow_labels("...cart.Cart.total") == Ladder{"...cart.Cart.total", "cart.Cart.total", "Cart.total", "total"});
  CHECK(narrow_labels("libz.so.1+0x40") == Ladder{"libz.so.1+0x40", "+0x40"});
  CHECK(narrow_labels("main::{...}") == Ladder{"main::{...}"});
}

TEST_CASE("a label is never cut inside a character") {
  CHECK(narrow_labels("Größenordnung::f").at(1) == "Grö…::f");
  CHECK(first_characters("äb", 5) == "äb");
}

}  // namespace
}  // namespace stacktap::report::page
