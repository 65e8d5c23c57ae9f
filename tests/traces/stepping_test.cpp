// Which instructions a trace may step.
#include <catch2/catch.hpp>

#include "core/arch/x86_code/instruction.h"

namespace stacktap::unwind {
namespace {

using Flow = StepEffect::Flow;

TEST_CASE("a trace stops before what could show the trap flag or lose its trap") {
  const auto [name, code] = GENERATE(table<const char*, InstructionBytes>({
      {"syscall", {0x0f, 0x05}},
      {"sysenter", {0x0f, 0x34}},
      {"int 0x80", {0xcd, 0x80}},
      {"int3", {0xcc}},
      {"int1", {0xf1}},
      {"pushf", {0x9c}},
      {"pushfw", {0x66, 0x9c}},
      {"popf", {0x9d}},
      {"iretq", {0x48, 0xcf}},
      {"mov to ss", {0x8e, 0xd0}},
      {"lss", {0x0f, 0xb2, 0x20}},
      {"pop fs", {0x0f, 0xa1}},
      {"far jump", {0xff, 0x28}},
      {"far call", {0xff, 0x18}},
      {"far return", {0x48, 0xcb}},
      {"xbegin", {0xc7, 0xf8, 0, 0, 0, 0}},
      {"cpuid", {0x0f, 0xa2}},
      {"wrfsbase", {0xf3, 0x48, 0x0f, 0xae, 0xd0}},
      {"enclu", {0x0f, 0x01, 0xd7}},
      {"ud2", {0x0f, 0x0b}},
  }));
  INFO(name);
  CHECK(decode_step(code).flow == Flow::unsafe);
}

TEST_CASE("a step knows where its instruction can lead") {
  const auto [code, flow, length, distance] = GENERATE(table<InstructionBytes, Flow, int, int>({
      {{0x48, 0x83, 0xc0, 0x01}, Flow::next, 4, 0},
      {{0x0f, 0xae, 0xe8}, Flow::next, 3, 0},  // lfence
      {{0x0f, 0x01, 0xf9}, Flow::next, 3, 0},  // rdtscp
      {{0xf3, 0x90}, Flow::next, 2, 0},        // pause
      {{0xf3, 0x48, 0xab}, Flow::repeats, 3, 0},
      {{0x75, 0xfe}, Flow::conditional, 2, -2},
      {{0x0f, 0x84, 0x00, 0x01, 0, 0}, Flow::conditional, 6, 256},
      {{0xe8, 0x10, 0, 0, 0}, Flow::direct, 5, 16},
      {{0xf3, 0xc3}, Flow::indirect, 2, 0},
      {{0x3e, 0xff, 0xe0}, Flow::indirect, 3, 0},
  }));
  const StepEffect effect = decode_step(code);
  CHECK(effect.flow == flow);
  CHECK(effect.length == length);
  CHECK(effect.distance == distance);
}

}  // namespace
}  // namespace stacktap::unwind
