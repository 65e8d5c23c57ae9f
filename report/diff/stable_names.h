// Makes the names of one function agree between two builds.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Drops what a compiler adds to a name: `.isra.0`, ` [clone .cold]`, `.llvm.123`, Rust's hash. An offset means
/// something in one build only, so all that has no symbol in a module whose build `other` lacks becomes `[unnamed]`.
void stabilize_names(Profile& profile, const Profile& other);

}  // namespace stacktap::report
