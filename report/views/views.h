// The text views. Each is defined in the file of its name.
#pragma once

#include <iosfwd>
#include <string>
#include "report/analysis/request.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

void write_overview(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out);
void write_summary(const Request& request, std::ostream& out);
void write_flat(const Request& request, const TreeOptions& options, std::ostream& out);
void write_traces(const Request& request, const TreeOptions& options, std::ostream& out);
void write_tree(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out);
void write_collapsed(const Request& request, const TreeOptions& options, bool in_event_unit, std::ostream& out);
void write_breakdown(const Request& request, const TreeOptions& options, std::ostream& out);
void write_growth(const Request& request, const TreeOptions& options, std::ostream& out);
void write_heaviest(const Request& request, const TreeOptions& options, std::ostream& out);
void write_samples(const Request& request, const TreeOptions& options, const TimeOptions& time,
                   const SourceOptions& sources, const std::string& fields, std::ostream& out);
void write_source(const Request& request, const TreeOptions& options, const FilterOptions& filter,
                  const SourceOptions& sources, std::ostream& out);
void write_spans(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out);
void write_activity(const Request& request, const ActivityOptions& options, const FilterOptions& filter,
                    const TimeOptions& time, std::ostream& out);

}  // namespace stacktap::report
