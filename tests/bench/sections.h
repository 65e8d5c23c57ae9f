// The benchmark's sections. Each prints its figures, and throws if it cannot measure them. main.cpp lists them.
#pragma once

namespace stacktap::bench {

// sampling.cpp
void walk_section();
void sharing_section();
void sample_section();
void java_section();
void interrupt_section();
void memory_section();
void table_section();
void size_section();

// accuracy.cpp
void truth_section();
void resonance_section();

// programs.cpp
void redis_section();
void loop_section();
void python_section();
void xz_section();
void nginx_section();
void make_section();

// delays.cpp
void attach_section();
void start_section();
void fork_section();
void idle_crowd_section();
void busy_crowd_section();

// events.cpp
void thread_section();
void labels_section();
void idle_section();
void alloc_section();
void lock_section();
void wall_section();

// reading.cpp
void report_section();
void range_section();
void import_section();
void merge_section();

// answers.cpp
void spike_section();
void diff_section();

// naming.cpp
void symbols_section();
void large_binary_section();

// python.cpp
void python_frames_section();

// outside.cpp
void outside_section();
void kernel_section();

// stacks.cpp
void stacks_section();
void false_deadlocks_section();

// spans.cpp
void spans_section();

// traces.cpp
void trace_section();

// page.cpp
void page_section();

}  // namespace stacktap::bench
