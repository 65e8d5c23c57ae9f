// The HotSpot JVM that another process may run.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "core/runtimes/hotspot/walker.h"
#include "record/remote/remote_walk.h"

namespace stacktap {

[[nodiscard]] bool is_jvm_library(const proc::Mapping& mapping);

class RemoteJvm final : private runtimes::hotspot::FrameSink {
 public:
  explicit RemoteJvm(RemoteProcess& process) : process_(process) {}
  virtual ~RemoteJvm() = default;

  /// Whether the mappings, as they were last read, have a JVM of a known version that has started.
  [[nodiscard]] bool find();
  /// What `find` found instead; else empty.
  [[nodiscard]] const std::string& unknown_version() const { return unknown_version_; }

  /// False until it is found.
  [[nodiscard]] bool has_code_at(Address address) const { return sites_ && layout_.has_code_at(address); }

  /// Adds the frames from `frame` on that are in its code, and moves `frame` to their native caller.
  [[nodiscard]] runtimes::hotspot::WalkResult walk(const unwind::Registers& leaf, unwind::Memory& stack,
                                                   unwind::Frame& frame, bool interrupted,
                                                   std::vector<RemoteFrame>& frames);

  /// By their ids in its own namespace. `kernel_name_of` gives an empty name for a thread that is not wanted.
  [[nodiscard]] std::map<pid_t, std::string> thread_names(const std::function<std::string(pid_t)>& kernel_name_of);

 private:
  store::Id intern_frame(const store::FunctionText& function, std::uint32_t line, bool inlined) override;
  void add_frames(std::span<const store::Id> locations, Address sp) override;

  RemoteProcess& process_;
  std::size_t mappings_searched_ = 0;
  runtimes::hotspot::Layout layout_{};
  std::string unknown_version_;
  std::unique_ptr<runtimes::hotspot::SiteCache> sites_;  ///< Null until it is found.
  std::uint32_t tag_ = 0;                                ///< Changes when the three tables below are emptied.
  std::map<std::uint64_t, std::shared_ptr<const report::NamedFunction>> functions_;
  std::map<std::tuple<std::uint64_t, std::uint32_t, bool>, store::Id> ids_;
  std::vector<RemoteFrame> places_;  ///< By id, less one.
  std::vector<RemoteFrame>* frames_ = nullptr;
};

}  // namespace stacktap
