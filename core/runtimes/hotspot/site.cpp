#include "core/runtimes/hotspot/site.h"

#include "core/arch/native/code_patterns.h"
#include "core/arch/x86_code/hotspot_code.h"
#include "core/runtimes/hotspot/frame_rules.h"

namespace stacktap::runtimes::hotspot {
namespace {

void set_frameless(Site& site, SiteKind kind, WayBack way) noexcept {
  site.kind = kind;
  site.pc_register = way.pc_register;
  site.sp_register = way.sp_register;
}

void examine_method(JvmReader& jvm, const Blob& blob, Address pc, bool interrupted, Site& site) {
  const Layout& layout = jvm.layout;
  const auto is_handler = [&](Address field) {
    return pc ==
           (layout.version >= 25 ? jvm.relative(blob.address, field, blob.address) : jvm.word(blob.address + field));
  };
  if (site.kind == SiteKind::compiled &&
      (is_handler(layout.nmethod_deopt) || is_handler(layout.nmethod_handle_deopt))) {
    site.kind = SiteKind::deoptimized;
    site.rule.offset = jvm.int32(blob.address + layout.nmethod_original_pc);
    return;
  }
  if (site.kind == SiteKind::wrapper && !interrupted && pc >= blob.frame_complete) {
    site.rule = unwind::kFramePointerRule;
    return;
  }
  // After its code, a method has stubs through which it calls the interpreter.
  if (interrupted && site.kind == SiteKind::compiled &&
      pc >= jvm.relative(blob.address, layout.nmethod_stubs, blob.address)) {
    return set_frameless(site, SiteKind::frameless, {kNoRegister, kNoRegister});
  }
  Scopes scopes(jvm, blob);
  const std::uint32_t scope = interrupted ? 0 : scopes.at(pc);
  site.can_be_returned_to = site.can_be_returned_to || scope != 0;
  const bool is_safepoint = scope != 0 && scopes.decode(scope).has_values;
  site.rule = is_safepoint ? rule_by_size(blob) : rule_in_method(jvm, blob, scopes, pc);
  // In a method with no locals, a safepoint has no values. There the code and the blob must agree.
  site.is_exact = scope != 0 && site.rule == rule_by_size(blob);
}

void examine_interpreter(JvmReader& jvm, Address pc, Site& site) {
  const NamedCode codelet = codelet_at(jvm, pc);
  if (codelet.name == 0) return;
  site.can_be_returned_to = true;  // It pushes most return addresses itself.
  CodeName name;
  jvm.read_text(codelet.name, name);
  if (begins_with(name.view(), "method entry point") || begins_with(name.view(), "native method entry point")) {
    Address at = codelet.code.start;
    while (at + sizeof kEnter <= pc && static_cast<std::uint32_t>(jvm.int32(at)) != kEnter) ++at;
    if (at + sizeof kEnter > pc) return set_frameless(site, SiteKind::entering, {kReturnRegister, kCallersSpRegister});
  }
  if (const auto way = way_back_at(jvm, pc)) return set_frameless(site, SiteKind::frameless, *way);
  site.kind = SiteKind::interpreted;
}

/// Through these, native code calls Java by the API for foreign functions.
bool is_upcall_stub(JvmReader& jvm, const Blob& blob) {
  CodeName name;
  jvm.read_text(jvm.word(blob.address + jvm.layout.blob_name), name);
  return begins_with(name.view(), "upcall_stub");
}

void examine_stub(JvmReader& jvm, const Blob& blob, Address pc, bool interrupted, Site& site) {
  site.kind = SiteKind::stub;
  if (!interrupted && blob.frame_bytes != 0) {
    site.rule = rule_by_size(blob);
    return;
  }
  const NamedCode stub = blob.frame_bytes == 0 ? stub_at(jvm, pc) : NamedCode{};
  CodeName name;
  jvm.read_text(stub.name, name);
  // These put a virtual thread's frames back on the stack, below the frame that entered it. The last frame that they
  // have put back returns to one of them.
  const bool thaws = begins_with(name.view(), "Cont thaw") || begins_with(name.view(), "cont_");
  site.can_be_returned_to = site.can_be_returned_to || thaws;
  site.rule = thaws && jvm.byte(pc) != kReturn ? unwind::kFramePointerRule : rule_in_stub(jvm, blob.code, pc);
}

}  // namespace

Site examine_site(JvmReader& jvm, Address pc, bool interrupted) {
  Site site;
  const Address block = block_at(jvm, pc);
  if (block == 0) return site;
  const Blob blob = blob_in(jvm, block);
  if (!blob.code.contains(pc)) return site;
  site.block = static_cast<std::uint32_t>(block - jvm.layout.code_start);
  site.can_be_returned_to = unwind::ends_with_call(jvm.word(pc - unwind::kWord));
  const TextKey name = jvm.key_of_text(jvm.word(blob.address + jvm.layout.blob_name));
  if (!interrupted && (pc == jvm.word(jvm.layout.call_stub_return_at) || is_upcall_stub(jvm, blob))) {
    site.kind = SiteKind::entry;
    site.is_exact = true;
    site.rule = unwind::kFramePointerRule;
    return site;
  }
  switch (name) {
    case text_key("nmethod"):
    case text_key("native nmethod"):
      site.kind = name == text_key("nmethod") ? SiteKind::compiled : SiteKind::wrapper;
      examine_method(jvm, blob, pc, interrupted, site);
      break;
    case text_key("Interpreter"):
      examine_interpreter(jvm, pc, site);
      break;
    case text_key("I2C/C2I adapters"):
      set_frameless(site, SiteKind::adapter, {kReturnRegister, kCallersSpRegister});
      break;
    case text_key("MethodHandles adapters"):
      set_frameless(site, SiteKind::frameless, {kNoRegister, kCallersSpRegister});
      break;
    case text_key("vtable chunks"):
    case text_key("InlineCacheBuffer"):
      set_frameless(site, SiteKind::frameless, {kNoRegister, kNoRegister});
      break;
    case text_key("DeoptimizationBlob"):
    case text_key("UncommonTrapBlob"):
      site.kind = SiteKind::deoptimizer;
      site.rule = rule_by_size(blob);
      break;
    case kEmptyKey:
      break;
    default:
      examine_stub(jvm, blob, pc, interrupted, site);
  }
  return site;
}

void read_stub_name(JvmReader& jvm, const Blob& blob, Address pc, CodeName& name) {
  const Address stub = blob.frame_bytes == 0 ? stub_at(jvm, pc).name : 0;
  jvm.read_text(stub != 0 ? stub : jvm.word(blob.address + jvm.layout.blob_name), name);
}

}  // namespace stacktap::runtimes::hotspot
