// libFuzzer's entry: any bytes are refused with a message, or give a profile that every output can write.
#include <sstream>

#include "report/report.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace stacktap::report;
  try {
    const Profile profile = decode_recording({reinterpret_cast<const char*>(bytes), size});
    const auto outputs = output_names();
    std::ostringstream out;
    render(profile, {.output = std::string(outputs[size % outputs.size()])}, out);
  } catch (const std::runtime_error&) {
    return 0;
  } catch (const std::invalid_argument&) {
    return 0;
  }
  return 0;
}
