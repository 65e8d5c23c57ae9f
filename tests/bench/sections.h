// The benchmark's sections. Each prints its figures, and throws if it cannot measure them. main.cpp lists them.
#pragma once

namespace stacktap::bench {

// sampling.cpp
void walk_section();
void sample_section();
void interrupt_section();
void memory_section();

// programs.cpp
void redis_section();
void python_section();
void xz_section();
void nginx_section();
void make_section();

// delays.cpp
void attach_section();
void start_section();

// events.cpp
void alloc_section();
void lock_section();
void wall_section();

}  // namespace stacktap::bench
