/* Puts what a fork and the child's exit touch side by side. The child faults on each page of data that it writes, and
   on each 64 KB of code that it runs, at several microseconds each. A name that matches nothing costs only speed. */
SECTIONS {
  .text.fork : {
    */control/fork.cpp.o(.text .text.*)
    */hooks/fork_hooks.cpp.o(.text .text.*)
    */hooks/exit_hooks.cpp.o(.text .text.*)
    */profile/profile.cpp.o(.text .text.*)
    */profile/exit_record.cpp.o(.text .text.*)
    */process/threads.cpp.o(.text .text.*)
    */sample/thread_setup.cpp.o(.text .text.*)
    *(.text.*_after_fork* .text.*_in_child* .text.*forget_service* .text.*forget_live_blocks* .text.*forget_contentions*)
    *(.text.*reset_alloc_intervals* .text.*let_recorder_read* .text.*stand_in_front* .text.*wanted_signal*)
    *(.text.*hand_on_tail* .text.*has_had_one_thread* .text.*is_in_front*)
  }
}
INSERT BEFORE .text;

SECTIONS {
  .data.fork : ALIGN(4096) {
    */profile/exit_record.cpp.o(.rodata.*.str*)
    */profile/profile.cpp.o(.data.* .bss.*)
    *(.data.*5agent4hostE .bss.*5agent4hostE .data.*7serviceE .bss.*7serviceE)
    *(.bss.*session_users*)
    *(.bss.*forking_thread* .bss.*lifecycle_lock* .bss.*adoption_lock* .bss.*running_traces*)
    *(.bss.*guessing_walks* .bss.*closing_libraries* .bss.*has_contentions* .data.*has_older_blocks*)
    . = ALIGN(64);
    */events/live_blocks.cpp.o(.bss.*4lockE .bss.*removals*)
    *(.bss.*live_bytes*)
    */events/alloc_intervals.cpp.o(.bss.*)
    . = ALIGN(64);
  }
}
INSERT AFTER .data;  /* Before it, the section would be made read-only after relocation. */
