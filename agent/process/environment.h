// Takes the agent's variables out of the environment, so that the program sees the one that it would have had.
#pragma once

#include <unistd.h>

#include <string_view>

namespace stacktap::agent {

void remove_variable(std::string_view name, char** environment = environ) noexcept;

/// Removes the first item that ends in `ending` from the list in the variable `name`, and the variable with its only
/// item. Returns whether there was one.
bool remove_list_item(std::string_view name, std::string_view ending, char** environment = environ) noexcept;

/// Some programs find the auxiliary vector by walking past the end of the environment. This makes entries that they
/// skip of the gap that the removals left. Only an even number of words can be filled.
void fill_gap_after_environment() noexcept;

}  // namespace stacktap::agent
