#include "core/runtimes/hotspot/walker.h"

#include "core/arch/native/code_patterns.h"
#include "core/arch/x86_code/hotspot_code.h"
#include "core/runtimes/hotspot/frame_rules.h"
#include "core/unwind/walk.h"

namespace stacktap::runtimes::hotspot {
namespace {

using store::Loss;
using unwind::kWord;

constexpr Address kLargestFrame = 1U << 20U;

constexpr Address word_of(Address address) noexcept { return address & ~(kWord - 1); }

/// The interpreter is still pushing the fixed part of it.
constexpr bool is_partial(const unwind::Frame& frame, bool interrupted) noexcept {
  return interrupted && frame.fp - frame.sp < kSmallestInterpretedFrame;
}

constexpr bool is_method(const Site& site) noexcept {
  return site.kind == SiteKind::compiled || site.kind == SiteKind::wrapper;
}

constexpr bool has_id(const Site& site) noexcept { return is_method(site) || site.kind == SiteKind::deoptimized; }

constexpr bool has_no_frame(const Site& site) noexcept {
  return site.kind == SiteKind::entering || site.kind == SiteKind::adapter || site.kind == SiteKind::frameless;
}

}  // namespace

// Memory.

/// `address` is in the header of a block that was once in use. A JVM never gives such a page back.
[[gnu::always_inline]] inline bool Walker::read_block(Address address, Address& value) {
  if (own_stack_.end == 0) return memory_.read(address, value);
  value = __atomic_load_n(reinterpret_cast<const Address*>(address), __ATOMIC_RELAXED);
  return true;
}

[[gnu::always_inline]] inline bool Walker::read_stack(Address address, Address& value) {
  if (!own_stack_.contains(address)) return stack_.read(address, value);
  __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return true;
}

[[gnu::always_inline]] inline Address Walker::on_stack(Address address) {
  Address value = 0;
  return read_stack(address, value) ? value : 0;
}

// Sites.

[[gnu::always_inline]] inline std::uint64_t Walker::key_of(Address address, Address variant) const noexcept {
  return address ^ store::mix(variant * store::kHashMultiplier, Address{tag_} << 32U | 1U);
}

// A freed block is marked so, and no two compiled methods ever have the same id.
[[gnu::always_inline]] inline std::uint32_t Walker::stamp_of(const Site& site) {
  const Layout& layout = jvm_.layout;
  const Address block = layout.code_start + site.block;
  Address header = 0;
  Address name = 0;
  Address id = 0;
  // Only a method's blob is large enough to have an id.
  const bool is_read = read_block(word_of(block + layout.block_is_used), header) &&
                       read_block(block + layout.block_bytes + layout.blob_name, name) &&
                       (!has_id(site) || read_block(word_of(block + layout.block_bytes + layout.nmethod_id), id));
  return is_read ? static_cast<std::uint32_t>(store::mix(store::mix(header, name), id)) : 0;
}

[[gnu::always_inline]] inline bool Walker::look_up(Address pc, bool interrupted, Site& site) {
  const std::uint64_t key = key_of(pc, interrupted ? 1 : 0);
  if (sites_.find(key, site) && site.stamp == stamp_of(site)) [[likely]] {
    return true;
  }
  site = examine_site(jvm_, pc, interrupted);
  if (site.kind == SiteKind::unknown) return false;
  site.key = key;
  site.stamp = stamp_of(site);
  sites_.insert(site, interrupted);
  return true;
}

/// Gives a deoptimized frame its own pc back.
bool Walker::find_site(Frame& frame, bool interrupted, Site& site) {
  if (!look_up(frame.pc, interrupted, site)) return false;
  if (site.kind != SiteKind::deoptimized) [[likely]] {
    return true;
  }
  const std::uint32_t block = site.block;
  frame.pc = on_stack(frame.sp + static_cast<Address>(site.rule.offset));
  return look_up(frame.pc, false, site) && site.kind == SiteKind::compiled && site.block == block;
}

Blob Walker::blob_of(const Site& site) { return blob_in(jvm_, jvm_.layout.code_start + site.block); }

/// 0 unless `frame` is the one that the thread was in.
Address Walker::leaf_register(const Frame& frame, bool interrupted, unsigned number) const noexcept {
  const bool is_leaf = interrupted && frame.pc == leaf_.pc() && frame.sp == leaf_.sp();
  return is_leaf && number != kNoRegister ? leaf_.values[number] : 0;
}

// Names.

store::Id Walker::intern(Method& method, std::int32_t bytecode, bool inlined) {
  const auto text = method.text();
  return text ? sink_.intern_frame(*text, method.line_of(bytecode), inlined) : store::kNoId;
}

/// Leaves out the `skipped` innermost methods.
bool Walker::name_methods(Site& site, Address pc, std::size_t skipped) {
  constexpr std::size_t kMostInlined = 128;
  const Blob blob = blob_of(site);
  const Address outermost = jvm_.word(blob.address + jvm_.layout.nmethod_method);
  const bool in_prologue = pc < blob.frame_complete;
  Scopes scopes(jvm_, blob);
  Scope scope{.caller = in_prologue || site.kind == SiteKind::wrapper ? 0 : scopes.near(pc)};
  const bool has_scope = scope.caller != 0;
  site.count = 0;
  for (std::size_t depth = 0; site.count < site.locations.size(); ++depth) {
    scope = has_scope ? scopes.decode(scope.caller) : Scope{outermost, in_prologue ? 0 : -1};
    site.has_more = scope.caller != 0;
    if (depth == kMostInlined || (!site.has_more && scope.method != outermost)) return false;
    if (depth < skipped) continue;
    Method method(jvm_, scope.method);
    const store::Id location = intern(method, has_scope ? std::max(scope.bytecode, 0) : scope.bytecode, site.has_more);
    if (location == store::kNoId) return false;
    site.locations[site.count++] = location;
    if (!site.has_more) break;
  }
  return true;
}

void Walker::name_stub(Site& site, Address pc) {
  CodeName name;
  read_stub_name(jvm_, blob_of(site), pc, name);
  if (name.view().empty()) name << "[stub]";
  site.locations[0] = sink_.intern_frame({Language::java, Origin::runtime, name.view()}, 0, false);
  site.count = 1;
}

[[gnu::always_inline]] inline bool Walker::add_names(Site& site, const Frame& frame, bool interrupted) {
  Site further;
  Site* part = &site;
  for (std::size_t added = 0;;) {
    if (part->count == 0) [[unlikely]] {
      if (!is_method(site)) name_stub(site, frame.pc);
      if (is_method(site) && !name_methods(*part, frame.pc, added)) return false;
      sites_.insert(*part, interrupted);
    }
    sink_.add_frames({part->locations.data(), part->count}, frame.sp);
    if (!part->has_more) [[likely]] {
      return true;
    }
    added += part->count;
    const std::uint64_t key = key_of(frame.pc, added << 1U);
    part = &further;
    if (sites_.find(key, further) && further.stamp == site.stamp) continue;
    further = site;
    further.key = key;
    further.count = 0;
  }
}

// A class that is on a stack outlives any collection that has begun. So until the next, its addresses mean the same.
bool Walker::add_interpreted(const Frame& frame, bool interrupted) {
  const Address address = on_stack(frame.fp - kMethodSlot);
  const Address pool_cache = on_stack(frame.fp - kPoolCacheSlot);
  const Address saved = on_stack(frame.fp - kBytecodeSlot);
  const Address current = leaf_register(frame, interrupted, kBytecodeRegister);
  const std::uint64_t key = key_of(saved, store::mix(address, current));
  const auto stamp = static_cast<std::uint32_t>(store::mix(pool_cache, collections_));
  Site site;
  if (jvm_.layout.collections_at == 0 || !sites_.find(key, site) || site.stamp != stamp) {
    Method method(jvm_, address);
    if (pool_cache == 0 || method.pool_cache() != pool_cache) return false;
    const std::int32_t bytecode = method.index_of(method.index_of(current) >= 0 ? current : saved);
    site = {.key = key, .stamp = stamp, .count = 1, .locations = {intern(method, bytecode, false)}};
    if (site.locations[0] == store::kNoId) return false;
    sites_.insert(site, interrupted);
  }
  sink_.add_frames({site.locations.data(), 1}, frame.sp);
  return true;
}

/// The method whose frame the interpreter is about to build.
bool Walker::add_entered_method(const Frame& frame, bool interrupted) {
  const Address address = leaf_register(frame, interrupted, kMethodRegister);
  if (address == 0) return false;
  Method method(jvm_, address);
  const store::Id location = method.pool_cache() != 0 ? intern(method, 0, false) : store::kNoId;
  if (location != store::kNoId) sink_.add_frames({&location, 1}, frame.sp);
  return location != store::kNoId;
}

// Steps.

[[gnu::always_inline]] inline bool Walker::step_by(unwind::FrameRule rule, Frame& frame) {
  const auto read = [this](Address address, Address& value) { return !(stack_ended_ = !read_stack(address, value)); };
  if (rule.kind == unwind::RuleKind::fp_offset ? frame.fp - frame.sp > kLargestFrame
                                               : rule.kind != unwind::RuleKind::sp_offset) {
    return false;
  }
  return unwind::step(rule, frame, read);
}

// The method's locals lie between its frame and its caller's.
bool Walker::step_interpreted(Frame& frame, bool interrupted) {
  const Frame own = frame;
  if (!step_by(unwind::kFramePointerRule, frame)) return false;
  frame.sp = own.fp == own.sp ? leaf_register(own, interrupted, kCallersSpRegister) : on_stack(own.fp - kCallersSpSlot);
  return frame.sp > own.fp && frame.sp - own.fp < kLargestFrame;
}

/// Whether a frame and its next callers all return to where a call can be. Stacks are full of old return addresses, but
/// hardly of chains of them in the wrong place.
bool Walker::leads_on(Frame frame) {
  constexpr int kFramesChecked = 3;
  for (int checked = 1;; ++checked) {
    Site site;
    if (!jvm_.layout.has_code_at(frame.pc) || !find_site(frame, false, site) || !site.can_be_returned_to) return false;
    if (site.kind == SiteKind::compiled && site.is_exact && frame.sp % unwind::kCallAlignment != 0) return false;
    if (site.kind == SiteKind::entry) return step_by(site.rule, frame);
    if (checked == kFramesChecked || has_no_frame(site)) return true;
    if (!(site.kind == SiteKind::interpreted ? step_interpreted(frame, false) : step_by(site.rule, frame)))
      return false;
  }
}

bool Walker::try_caller(Frame caller, Frame& frame) {
  if (caller.sp - frame.sp > kLargestFrame || !leads_on(caller)) return false;
  frame = caller;
  return true;
}

bool Walker::try_rule(unwind::FrameRule rule, Frame& frame) {
  Frame caller = frame;
  return step_by(rule, caller) && try_caller(caller, frame);
}

// The return address is on top or in a register, and room for arguments may have been made below the caller's frame.
bool Walker::search_without_frame(const Site& site, Frame& frame, bool interrupted) {
  constexpr Address kMostPushed = 8 * kWord;
  const Address top = on_stack(frame.sp);
  const Address held = leaf_register(frame, interrupted, site.pc_register);
  const Address callers_sp = leaf_register(frame, interrupted, site.sp_register);
  const bool top_first = site.kind != SiteKind::frameless || held == 0;
  for (const Address pc : {top_first ? top : held, top_first ? held : top}) {
    for (const Address sp : {callers_sp, pc == held ? frame.sp : 0, frame.sp + kWord}) {
      if (try_caller({pc, sp, frame.fp}, frame)) return true;
    }
  }
  for (Address slot = frame.sp + kWord; slot < frame.sp + kMostPushed; slot += kWord) {
    for (const Address sp : {callers_sp, slot + kWord, slot + 2 * kWord}) {
      if (try_caller({on_stack(slot), sp, frame.fp}, frame)) return true;
    }
  }
  return false;
}

/// For a stub too long to follow. Each begins by saving the frame pointer, but some then use that register for data.
bool Walker::search_call_of(const Blob& stub, Frame& frame) {
  constexpr Address kLargestStubFrame = 4096;
  const auto try_frame_at = [&](Address fp) {
    const Address pc = on_stack(fp + kWord);
    if (!jvm_.layout.has_code_at(pc)) return false;
    const Address code = jvm_.word(pc - kWord);
    const Address target =
        ends_with_far_call(code) ? jvm_.word(pc - kFarCallTarget) : unwind::direct_call_target(code, pc);
    return stub.code.contains(target) && try_caller({pc, fp + 2 * kWord, on_stack(fp)}, frame);
  };
  if (frame.fp - frame.sp < kLargestStubFrame && try_frame_at(frame.fp)) return true;
  for (Address offset = 0; offset < kLargestStubFrame; offset += kWord) {
    if (try_frame_at(frame.sp + offset)) return true;
  }
  return false;
}

/// For a site whose rule is not sure to hold: tries what else its kind allows, too.
bool Walker::search_caller(const Site& site, Frame& frame, bool interrupted) {
  if (has_no_frame(site)) {
    return search_without_frame(site, frame, interrupted);
  }
  if (site.kind == SiteKind::deoptimizer) {
    Frame caller = frame;
    Site replaced;
    return step_by(site.rule, caller) && find_site(caller, false, replaced) && replaced.kind == SiteKind::compiled &&
           try_caller(caller, frame);
  }
  if (try_rule(site.rule, frame)) return true;
  const Blob blob = blob_of(site);
  if (try_rule(rule_by_size(blob), frame)) return true;
  // An intrinsic, such as that of `String.compareTo`, may keep words pushed across its branches.
  constexpr int kMostPushedWords = 3;
  unwind::FrameRule deeper = rule_by_size(blob);
  for (int words = 0; interrupted && site.kind == SiteKind::compiled && words < kMostPushedWords; ++words) {
    deeper.offset += static_cast<std::int32_t>(kWord);
    if (try_rule(deeper, frame)) return true;
  }
  if (site.kind == SiteKind::wrapper && try_rule(unwind::kFramePointerRule, frame)) return true;
  return (site.kind == SiteKind::stub && search_call_of(blob, frame)) || (interrupted && try_rule(kNoFrame, frame));
}

WalkResult Walker::run(Frame& frame, bool interrupted) {
  const Layout& layout = jvm_.layout;
  if (layout.collections_at != 0 && !memory_.read(word_of(layout.collections_at), collections_)) collections_ = 0;
  const auto lost = [this](Loss loss) { return WalkResult{.loss = stack_ended_ ? std::nullopt : std::optional(loss)}; };
  Site site;
  for (std::size_t depth = 0; depth < unwind::kMostFramesWalked; ++depth, interrupted = false) {
    if (!layout.has_code_at(frame.pc) || !find_site(frame, interrupted, site)) return lost(Loss::runtime_bad_frame);
    if (!interrupted && !site.can_be_returned_to) return lost(Loss::runtime_bad_frame);
    if (site.kind == SiteKind::interpreted) {
      const bool is_added = is_partial(frame, interrupted)
                                ? add_entered_method(frame, interrupted) || add_names(site, frame, interrupted)
                                : frame.fp - frame.sp < kLargestFrame && add_interpreted(frame, interrupted);
      if (!is_added || !step_interpreted(frame, interrupted)) return lost(Loss::runtime_bad_frame);
      continue;
    }
    const bool is_entered = site.kind == SiteKind::entering && add_entered_method(frame, interrupted);
    if (!is_entered && !add_names(site, frame, interrupted)) return lost(Loss::runtime_bad_frame);
    if (site.is_exact) [[likely]] {
      if (!step_by(site.rule, frame)) return lost(Loss::runtime_bad_frame);
      if (site.kind == SiteKind::entry) return {.left_java = true};
    } else if (!search_caller(site, frame, interrupted)) {
      // The JVM's own code calls some stubs too.
      if (site.kind == SiteKind::stub && step_by(site.rule, frame) && !layout.has_code_at(frame.pc)) {
        return {.left_java = true, .guessed = true};
      }
      return {.loss = Loss::runtime_in_transition};
    }
  }
  return {};
}

}  // namespace stacktap::runtimes::hotspot
