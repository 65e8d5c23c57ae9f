#include "record/processes/file_rule_reader.h"

#include <cstring>

#include "core/store/file_rules.h"
#include "record/processes/copy_frame_rules.h"
#include "record/system/errors.h"

namespace stacktap {

void FileRuleReader::update() {
  using State = store::FileRules::State;
  for (store::Id id = 1; id < store_.modules().end(); ++id) {
    store::FileRules& answer = store_.modules().at(id)->file_rules;
    if (answer.state != State::wanted || !taken_in_.insert(id).second) continue;
    OpenFiles files;
    const report::SnapshotModule module = modules_.describe(id, files);
    const report::WantedModule wanted{module.path, module.build_id, module.root, processes_.user_outside()};
    reading_.post([this, &answer, files, wanted, fd = module.fd, room = store_.file_rules()] {
      const auto image = report::ElfFile::borrow(fd);
      const std::string rules = image ? copy_frame_rules(*image, wanted) : "";
      const bool fits = rules.size() <= room.size() - bytes_used_;
      if (fits) {
        std::memcpy(room.data() + bytes_used_, rules.data(), rules.size());
        answer.offset = static_cast<std::uint32_t>(std::exchange(bytes_used_, bytes_used_ + rules.size()));
        answer.size = static_cast<std::uint32_t>(rules.size());
      }
      answer.state = State::answered;
      if (fits) return;
      fail(
          "stacks through {} may be truncated: there is room for {} MB of unwind rules from files. Build it with "
          "-fasynchronous-unwind-tables, and link it with --eh-frame-hdr",
          wanted.path, room.size() >> 20U);
    });
  }
}

std::span<const std::byte> FileRuleReader::rules_of(store::Id module) {
  if (const auto known = store::ask_for_file_rules(store_, module)) return *known;
  update();
  reading_.wait();
  return store::ask_for_file_rules(store_, module).value_or(std::span<const std::byte>());
}

}  // namespace stacktap
