// Ranges and the activity table, on programs that know what they did.
#include <regex>

#include "tests/production/common.h"

namespace stacktap::test {
namespace {

using Row = std::map<std::string, std::string>;

std::string record(const Desk& desk, const std::string& name, const std::string& amount) {
  return desk.output_of({helper(), "run", "-f", "run.stacktap", "--", target("eventful"), name, amount});
}

std::string view(const Desk& desk, const Arguments& options) {
  return desk.output_of(Arguments{helper(), "report", "run.stacktap"} + options);
}

/// For rows without a comma in a name.
std::vector<Row> csv_rows(const Desk& desk, const Arguments& options) {
  const auto lines = lines_of(view(desk, Arguments{"-o", "csv"} + options));
  std::vector<Row> rows(lines.size() - 1);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    std::istringstream keys(lines[0]);
    std::istringstream cells(lines[index + 1]);
    for (std::string key; std::getline(keys, key, ',');) std::getline(cells, rows[index][key], ',');
  }
  return rows;
}

TEST_CASE("each phase's range gives its own function") {
  const Desk desk;
  record(desk, "phases", "1");
  // Counted from the end, since the start may be late on a busy machine.
  CHECK(desk.report({"run.stacktap", "--from", "-2.8", "--to", "-2.2"}).share("phase_one") >= 0.95);
  CHECK(desk.report({"run.stacktap", "--from", "-1.8", "--to", "-1.2"}).share("phase_two") >= 0.95);
  CHECK(desk.report({"run.stacktap", "--from", "-0.8", "--to", "-0.2"}).share("phase_three") >= 0.95);
}

TEST_CASE("four threads on one CPU want four times its time, and their names stay text") {
  const Desk desk;
  record(desk, "crowd", "2");
  const Row total = csv_rows(desk, {"--by", "total", "--from", "0.5", "--to", "1.5"}).at(0);
  CHECK(std::stod(total.at("concurrency")) < 1.05);
  CHECK(std::stod(total.at("wanted_ms")) == Approx(4000).epsilon(0.1));
  CHECK(total.at("threads_wanted") == "4");
  CHECK(total.at("hottest_function") == "\"work(unsigned long)\"");  // It is inlined.
  CHECK(csv_rows(desk, {"--by", "cpu"}).at(0).at("faults") == "-");

  CHECK_THAT(view(desk, {"-o", "csv"}), Contains(R"(,"'=1+1",)") && Contains(R"(,"a,""b""",)"));
  const auto pivot = lines_of(view(desk, {"-o", "csv", "--pivot", "wanted", "--step", "500ms", "--to", "2"}));
  CHECK(pivot.size() == 1 + 4);
  CHECK_THAT(pivot.at(0), Contains(",total,cpu 0,") && Contains(" third\""));
  for (const std::string& line : lines_of(view(desk, {"-o", "activity", "--step", "1"}))) CHECK(line.size() <= 100);
}

TEST_CASE("switches, faults and I/O are the kernel's, and the steps add up to the whole") {
  const Desk desk;
  const std::string output = record(desk, "counted", "2000");
  const Row whole = csv_rows(desk, {"--by", "total"}).at(0);
  for (const char* key : {"switches", "faults", "io_bytes"}) {
    CAPTURE(key);
    CHECK(std::stod(whole.at(key)) == Approx(told(output, key)).epsilon(0.05));
    double sum = 0;
    for (const Row& step : csv_rows(desk, {"--by", "total", "--step", "70ms"})) sum += std::stod(step.at(key));
    CHECK(sum == std::stod(whole.at(key)));
  }
}

TEST_CASE("processes too short for a poll are listed with their parent and status") {
  const Desk desk;
  record(desk, "brief_children", "7");
  const std::string table = view(desk, {"-o", "activity"});
  CAPTURE(table);
  // Who killed a process is known only if the recorder saw it in time.
  const std::regex family(
      R"(\neventful +(\d+) .* exit 0\neventful +\d+ +\1 .* exit 7\neventful +\d+ +\1 .* (killed by SIGKILL|-)\n)");
  CHECK(std::regex_search(table, family));
}

}  // namespace
}  // namespace stacktap::test
