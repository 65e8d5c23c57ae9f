// What the service thread does for each request.
#pragma once

#include "core/protocol/protocol.h"

namespace stacktap::agent {

/// `fd` came with the request, or is -1. The caller closes it.
void carry_out(const protocol::Request& request, int fd, protocol::Reply& reply) noexcept;

/// Ends a profile that was stopped, or whose recorder has died. Returns whether there is none now.
bool end_profile_if_over() noexcept;

}  // namespace stacktap::agent
