#include <stdexcept>

#include "report/outputs.h"

namespace stacktap::report {

void write_source(const Request& /*request*/, std::ostream& /*out*/) { throw std::runtime_error("not built yet"); }

}  // namespace stacktap::report
