// Walks and names the frames of HotSpot's generated code. It only reads, through the readers that it is given, and
// never allocates or waits, so the signal handler, the recorder and the tests run the same code.
#pragma once

#include <span>

#include "core/runtimes/hotspot/methods.h"
#include "core/runtimes/hotspot/site_cache.h"

namespace stacktap::runtimes::hotspot {

/// Takes what a walk finds.
class FrameSink {
 public:
  /// The id is kept in the cache, and given to `add` by later walks too.
  [[nodiscard]] virtual store::Id intern_frame(const store::FunctionText& function, std::uint32_t line,
                                               bool inlined) = 0;
  /// The frames at one stack pointer, leaf first.
  virtual void add_frames(std::span<const store::Id> locations, Address sp) = 0;

 protected:
  ~FrameSink() = default;
};

/// What outlasts a walk.
struct Jvm {
  const Layout& layout;
  SiteCache& sites;
  std::uint32_t tag;  ///< The cache keeps the ids of sinks with different tags apart.
  /// In the JVM's own process: these words of the stack are loaded without the readers, and so is the code cache.
  unwind::CodeRange own_stack{};
};

struct WalkResult {
  bool left_java = false;           ///< The frame is now that of a native caller.
  bool guessed = false;             ///< Its address may be junk.
  std::optional<store::Loss> loss;  ///< Why not; nullopt if the stack could not be read any further.
};

/// Make one for each run of frames.
class Walker {
 public:
  /// `leaf` has the registers of the thread, which are used if the run starts at its pc.
  Walker(const Jvm& jvm, unwind::Memory& memory, unwind::Memory& stack, const unwind::Registers& leaf,
         FrameSink& sink) noexcept
      : sites_(jvm.sites),
        tag_(jvm.tag),
        own_stack_(jvm.own_stack),
        memory_(memory),
        jvm_(jvm.layout, memory),
        stack_(stack),
        leaf_(leaf),
        sink_(sink) {}

  /// Gives the sink each frame from `frame` on that is in the code cache, and moves `frame` past them.
  [[nodiscard]] WalkResult run(unwind::Frame& frame, bool interrupted);

 private:
  using Frame = unwind::Frame;

  [[nodiscard]] std::uint64_t key_of(Address address, Address variant) const noexcept;
  [[nodiscard]] std::uint32_t stamp_of(const Site& site);
  [[nodiscard]] bool look_up(Address pc, bool interrupted, Site& site);
  [[nodiscard]] bool find_site(Frame& frame, bool interrupted, Site& site);
  [[nodiscard]] Blob blob_of(const Site& site);
  [[nodiscard]] Address leaf_register(const Frame& frame, bool interrupted, unsigned number) const noexcept;
  [[nodiscard]] bool read_block(Address address, Address& value);
  [[nodiscard]] bool read_stack(Address address, Address& value);
  [[nodiscard]] Address on_stack(Address address);

  [[nodiscard]] bool add_names(Site& site, const Frame& frame, bool interrupted);
  [[nodiscard]] bool add_interpreted(const Frame& frame, bool interrupted);
  [[nodiscard]] bool add_entered_method(const Frame& frame, bool interrupted);
  [[nodiscard]] bool name_methods(Site& site, Address pc, std::size_t skipped);
  void name_stub(Site& site, Address pc);
  [[nodiscard]] store::Id intern(Method& method, std::int32_t bytecode, bool inlined);

  [[nodiscard]] bool step_by(unwind::FrameRule rule, Frame& frame);
  [[nodiscard]] bool step_interpreted(Frame& frame, bool interrupted);
  [[nodiscard]] bool leads_on(Frame frame);
  [[nodiscard]] bool try_caller(Frame caller, Frame& frame);
  [[nodiscard]] bool try_rule(unwind::FrameRule rule, Frame& frame);
  [[nodiscard]] bool search_caller(const Site& site, Frame& frame, bool interrupted);
  [[nodiscard]] bool search_without_frame(const Site& site, Frame& frame, bool interrupted);
  [[nodiscard]] bool search_call_of(const Blob& stub, Frame& frame);

  SiteCache& sites_;
  std::uint32_t tag_;
  unwind::CodeRange own_stack_;
  unwind::Memory& memory_;
  JvmReader jvm_;
  unwind::Memory& stack_;
  const unwind::Registers& leaf_;
  FrameSink& sink_;
  Address collections_ = 0;
  bool stack_ended_ = false;
};

}  // namespace stacktap::runtimes::hotspot
