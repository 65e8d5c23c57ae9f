// gzip, with a guard against bombs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stacktap::report {

/// Fills its argument and returns the bytes written, which are fewer only at the end of the data.
using ByteSource = std::function<std::size_t(std::span<char>)>;

/// `bytes` must outlive the result.
[[nodiscard]] ByteSource source_of(std::string_view bytes);

/// The bytes of a source, unpacked if they are gzipped. Throws std::runtime_error if they are cut or damaged, or
/// expand further than any profile does.
class Unpacker {
 public:
  explicit Unpacker(ByteSource source);
  ~Unpacker();
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  /// As a ByteSource. It goes on through gzip streams that follow one another.
  std::size_t read(std::span<char> space);

  /// `start` and all that is left, which must be of one gzip stream. Its limit is stricter, since all of it is held.
  [[nodiscard]] std::string read_rest(std::string_view start);

  /// The bytes of the source used so far.
  [[nodiscard]] std::size_t consumed() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// `keep_up` gives up some size for speed when there are many bytes.
enum class Compression : std::uint8_t { small, keep_up };

/// The result is always within the limits of Unpacker, and so are many results in a row.
[[nodiscard]] std::string gzip(std::string_view bytes, Compression compression = Compression::small);

[[nodiscard]] std::string gunzip(std::string_view bytes);

/// Empty unless `bytes` are one sound gzip member of `size` bytes.
[[nodiscard]] std::optional<std::string> gunzip_exactly(std::string_view bytes, std::size_t size);

/// gzip's CRC-32.
[[nodiscard]] std::uint32_t checksum(std::string_view bytes);

/// How much of the unpacked data is in memory.
enum class Held : std::uint8_t { at_once, in_turn };

/// Throws std::runtime_error for a bomb.
void check_expansion(std::size_t packed, std::size_t unpacked, Held held);

/// Throws std::runtime_error.
[[noreturn]] void refuse_joined_files();

}  // namespace stacktap::report
