#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

/// The innermost own function of one stack; empty if it has none.
std::string innermost_own(const std::string& frames) {
  const auto own = nlohmann::json::parse(report(make_profile({{frames, 1, 4}}), {.output = "json"})).at("own");
  return own.empty() ? "" : own[0].at("name").get<std::string>();
}

TEST_CASE("own code is known by its module") {
  CHECK(innermost_own("main|load|libc.so.6`qsort") == "load");
  CHECK(innermost_own("main|libc.so.6`qsort|compare|libc.so.6`strcmp") == "compare");
  CHECK(innermost_own("main|/home/u/build/libengine.so`step|/home/u/build/libstdc++.so.6`grow") == "step");
  CHECK(innermost_own("/usr/lib/db/bin/db`main|/usr/lib/db/lib/lang.so`exec|/usr/lib/libicu.so.72`collate") == "exec");
  CHECK(innermost_own("/usr/bin/curl`main|/usr/lib/libcurl.so.4`perform|/usr/lib/libidn2.so.0`lookup") == "perform");
  CHECK(innermost_own("main|/home/u/env/lib/site-packages/numpy/core.so`add") == "main");
  CHECK(innermost_own("libc.so.6`start_thread|libuv.so.1`worker").empty());
  CHECK(innermost_own("app+0x1040|libc.so.6`__libc_start_main|libc.so.6`exit").empty());
  CHECK(innermost_own("main|app+0x2000|memcpy@plt") == "app+0x2000");
}

TEST_CASE("Python's own extensions and a package's launcher are not own code") {
  CHECK(innermost_own("main|/opt/env/lib/python3.12/lib-dynload/_json.so`encode at /src/_json.c:9") == "main");
  const auto under_script = [](const std::string& script) {
    Profile profile = make_profile(
        {{"<module> at " + script + ":3|run at /opt/env/lib/python3.12/site-packages/serve/app.py:9", 1, 4}});
    for (Function& function : profile.functions) function.language = kPythonLanguage;
    return nlohmann::json::parse(report(profile, {.output = "json"})).at("own").size();
  };
  CHECK(under_script("/opt/env/bin/serve") == 0);
  CHECK(under_script("/opt/env/bin/backup") == 1);
}

TEST_CASE("own code is known by its source path") {
  const std::string main = "main at /home/u/app/main.cpp:3|";
  CHECK(innermost_own(main + "acme::Table::get() at /usr/include/acme/table.h:9") == "main");
  CHECK(innermost_own(main + "dot at /usr/bin/../lib/gcc/12/../../../include/dot.h:9") == "main");
  CHECK(innermost_own(main + "parse at /home/u/app/build/_deps/yaml-src/parse.c:9") == "main");
  CHECK(innermost_own(main + "fmt::mine() at /home/u/app/fmt.cpp:9") == "fmt::mine");
  CHECK(innermost_own(main + "deflate") == "main");
  const std::string cache = "/home/u/.cargo/registry/src/index/";
  CHECK(innermost_own("rg::main at " + cache + "rg-13/src/main.rs:3|rg::search at " + cache + "rg-13/src/search.rs:5|" +
                      "regex::find at " + cache + "regex-1/src/lib.rs:7") == "rg::search");
  CHECK(innermost_own("runtime.goexit at /opt/go/src/runtime/asm.s:1|main.load at /home/u/app/main.go:3|"
                      "github.com/x/y.Parse at /home/u/go/pkg/mod/github.com/x/y@v1.2.0/y.go:4|"
                      "somebody at /opt/go/src/internal/bytealg/a.s:9") == "main.load");
}

TEST_CASE("own code is known by its namespace, without debug data") {
  CHECK(innermost_own("main|core::Engine::run()|void std::sort<int*>(int*, int*)|boost::hash(int)") ==
        "core::Engine::run");
  const std::string rust = "main|std::rt::lang_start|shop::main|";
  CHECK(innermost_own(rust + "shop_core::load|serde_json::parse|core::ptr::drop_in_place<shop::Cart>") ==
        "shop_core::load");
  CHECK(innermost_own(
            rust + "<shop::Cart as core::fmt::Display>::fmt|<alloc::vec::Vec<shop::Item> as core::ops::Drop>::drop") ==
        "<shop::Cart as core::fmt::Display>::fmt");
  CHECK(innermost_own("main|std::rt::lang_start|std::io::cleanup").empty());
  CHECK(innermost_own("runtime.goexit|net/http.(*conn).serve|shop/cart.Add|sort.Sort|runtime.memmove") ==
        "shop/cart.Add");
  CHECK(innermost_own("main|sort.part.0") == "sort");
}

Profile shop_profile() {
  return make_profile({{"_start|main|load at /src/prices.cpp:41|void std::sort<int*>(int*)|libc.so.6`memmove", 60, 240},
                       {"_start|main|load at /src/prices.cpp:12", 10, 40},
                       {"_start|main|libc.so.6`qsort|compare", 15, 60},
                       {"libc.so.6`start_thread|libuv.so.1`worker", 10, 40},
                       {"[unsampled]", 0, 20}});
}

TEST_CASE("json gives the weight of each innermost own function, with its line and its library") {
  const auto own = nlohmann::json::parse(report(shop_profile(), {.output = "json"})).at("own");
  CHECK(own == nlohmann::json::parse(R"([
      {"name":"load","total":280000000,"samples":70,"module":"app","mostly_in":["std::sort"],
       "file":"/src/prices.cpp","line":41},
      {"name":"compare","total":60000000,"samples":15,"module":"app","mostly_in":[]}])"));
}

TEST_CASE("the option --mine ends each stack at its innermost own frame, and keeps the total") {
  CHECK(
      report(shop_profile(), {.output = "collapsed", .total = true, .filter = {.mine = ""}}) ==
      "_start;main;load 280000000\n_start;main;qsort;compare 60000000\n[no own code] 40000000\n[unsampled] 20000000\n");
  CHECK(report(shop_profile(), {.output = "collapsed", .total = true, .filter = {.mine = "libuv|prices"}}) ==
        "_start;main;load 280000000\n[no own code] 60000000\nstart_thread;worker 40000000\n[unsampled] 20000000\n");
  CHECK_THROWS_WITH(validate({.filter = {.mine = "("}}), Contains("--mine"));
}

TEST_CASE("the option --mine cuts between inlined frames, and only at the end of a stack") {
  Profile profile = make_profile({{"main|outer", 1, 4}, {"main|outer|callback", 2, 8}, {"std::for_each()", 0, 0}});
  profile.locations[1].functions = {3, 1};
  CHECK(report(profile, {.output = "collapsed", .filter = {.mine = ""}}) ==
        "main;outer 1\nmain;outer;std::for_each [inlined];callback 2\n");
}

TEST_CASE("the option --mine leaves no library leaf in any output") {
  const std::string output = GENERATE("overview", "flat", "traces", "tree", "heaviest", "samples", "source", "svg");
  CHECK_THAT(report(shop_profile(), {.output = output}), Contains("memmove"));
  ReportOptions options{.output = output, .filter = {.mine = ""}};
  const std::string text = report(shop_profile(), options);
  // A finding is about what ran, whatever is shown.
  CHECK_THAT(text.substr(output == "overview" ? text.find("Your code") : 0), !Contains("memmove") && Contains("load"));
}

TEST_CASE("the agent's frames never show") {
  const Profile profile =
      make_profile({{"libstacktap.so`start_hooked|serve|libstacktap.so`poll|libc.so.6`poll", 1, 4}});
  CHECK(report(profile, {.output = "collapsed"}) == "serve;poll 1\n");
}

}  // namespace
}  // namespace stacktap::report::testing
