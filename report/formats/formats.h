// The formats for other programs. Each is defined in the file of its name.
#pragma once

#include <iosfwd>
#include <string>
#include "report/analysis/request.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

void write_json(const Request& request, const TreeOptions& options, std::ostream& out);
void write_csv(const Request& request, const ActivityOptions& options, const FilterOptions& filter,
               const TimeOptions& time, std::ostream& out);
void write_pprof(const Request& request, const std::string& events_asked, std::ostream& out);
void write_firefox(const Request& request, const TreeOptions& options, std::ostream& out);
void write_brstack(const Request& request, std::ostream& out);
void write_speedscope(const Request& request, const TreeOptions& options, std::ostream& out);

}  // namespace stacktap::report
