#include "report/recording/gzip.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <stdexcept>

namespace stacktap::report {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;
constexpr std::size_t kLargestStep = 1 << 30;  // zlib counts in 32 bits.

// Deflate reaches 1,032 to 1. The most repetitive real text stays below 200, and pprof far below 50.
constexpr std::size_t kStreamedRatio = 300;
constexpr std::size_t kHeldRatio = 50;

using Block = std::array<char, 1 << 16>;

std::size_t expansion_limit(std::size_t packed, std::size_t ratio) { return (std::size_t{128} << 20) + ratio * packed; }

/// Empty if a reader would take the result, or the start of it, for a bomb.
std::optional<std::string> compress_with(int level, int strategy, std::string_view input) {
  z_stream stream{};
  if (deflateInit2(&stream, level, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, strategy) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, &deflateEnd);
  std::string output;
  Block block;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<const Bytef*>(input.data());
      stream.avail_in = static_cast<uInt>(std::min(input.size(), kLargestStep));
      input.remove_prefix(stream.avail_in);
    }
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = static_cast<uInt>(block.size());
    status = deflate(&stream, input.empty() ? Z_FINISH : Z_NO_FLUSH);
    if (stream.total_in > expansion_limit(output.size(), kHeldRatio)) return std::nullopt;
    output.append(block.data(), block.size() - stream.avail_out);
  }
  if (stream.total_in > kStreamedRatio * output.size()) return std::nullopt;
  return output;
}

}  // namespace

void check_expansion(std::size_t packed, std::size_t unpacked, Held held) {
  if (unpacked <= expansion_limit(packed, held == Held::at_once ? kHeldRatio : kStreamedRatio)) return;
  throw std::runtime_error(
      fmt::format("it expands to more than {} MiB from {} KiB, which no profile does: if you trust it, gunzip it first",
                  unpacked >> 20, packed >> 10));
}

void refuse_joined_files() {
  throw std::runtime_error("it has more bytes after its gzip data: to merge profiles, name each as its own file");
}

ByteSource source_of(std::string_view bytes) {
  return [bytes](std::span<char> space) mutable {
    const std::size_t size = bytes.copy(space.data(), space.size());
    bytes.remove_prefix(size);
    return size;
  };
}

struct Unpacker::State {
  /// Whether there is input left.
  bool refill() {
    if (pending.empty()) pending = {block.data(), source(block)};
    return !pending.empty();
  }

  std::size_t read_plain(std::span<char> space) {
    std::size_t size = pending.copy(space.data(), space.size());
    pending.remove_prefix(size);
    if (size < space.size()) size += source(space.subspan(size));
    consumed += size;
    return size;
  }

  /// One step; it may yield nothing.
  std::size_t inflate_into(std::span<char> space) {
    const auto room = static_cast<uInt>(std::min(space.size(), kLargestStep));
    stream.next_in = reinterpret_cast<const Bytef*>(pending.data());
    stream.avail_in = static_cast<uInt>(pending.size());
    stream.next_out = reinterpret_cast<Bytef*>(space.data());
    stream.avail_out = room;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) throw std::runtime_error("it is cut short: copy or record it again");
    if (status != Z_OK && status != Z_STREAM_END) {
      throw std::runtime_error(fmt::format("its gzip data is damaged ({}): copy or record it again",
                                           stream.msg != nullptr ? stream.msg : zError(status)));
    }
    consumed += pending.size() - stream.avail_in;
    pending.remove_prefix(pending.size() - stream.avail_in);
    unpacked += room - stream.avail_out;
    check_expansion(consumed, unpacked, Held::in_turn);
    at_stream_end = status == Z_STREAM_END;
    return room - stream.avail_out;
  }

  ByteSource source;
  Block block;
  std::string_view pending;  ///< The part of `block` that is not used yet.
  z_stream stream{};
  bool is_gzip = false;
  bool at_stream_end = false;
  bool has_several_streams = false;
  std::size_t consumed = 0;
  std::size_t unpacked = 0;
};

Unpacker::Unpacker(ByteSource source) : state_(std::make_unique<State>()) {
  state_->source = std::move(source);
  state_->is_gzip = state_->refill() && state_->pending.starts_with("\x1f\x8b");
  if (state_->is_gzip && inflateInit2(&state_->stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
}

Unpacker::~Unpacker() {
  if (state_->is_gzip) inflateEnd(&state_->stream);
}

std::size_t Unpacker::consumed() const { return state_->consumed; }

std::size_t Unpacker::read(std::span<char> space) {
  State& state = *state_;
  if (!state.is_gzip) return state.read_plain(space);
  std::size_t size = 0;
  while (size < space.size() && (state.refill() || !state.at_stream_end)) {
    if (state.at_stream_end) {
      inflateReset(&state.stream);
      state.has_several_streams = true;
    }
    size += state.inflate_into(space.subspan(size));
  }
  return size;
}

std::string Unpacker::read_rest(std::string_view start) {
  std::string bytes(start);
  Block block;
  while (const std::size_t size = read(block)) {
    check_expansion(consumed(), bytes.size() + size, Held::at_once);
    bytes.append(block.data(), size);
  }
  if (state_->has_several_streams) refuse_joined_files();
  return bytes;
}

std::string gzip(std::string_view bytes, Compression compression) {
  constexpr std::size_t kMany = 1 << 18;
  const int level = compression == Compression::keep_up && bytes.size() > kMany ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION;
  // Huffman coding alone shrinks data at most eightfold.
  auto compressed = compress_with(level, Z_DEFAULT_STRATEGY, bytes);
  return compressed ? std::move(*compressed) : compress_with(level, Z_HUFFMAN_ONLY, bytes).value();
}

std::optional<std::string> gunzip_exactly(std::string_view bytes, std::size_t size) {
  constexpr std::size_t kHighestRatio = 1032;
  if (size / kHighestRatio > bytes.size()) return std::nullopt;
  std::string output(size, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .next_out = reinterpret_cast<Bytef*>(output.data())};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = static_cast<uInt>(std::min(bytes.size() - stream.total_in, kLargestStep));
    stream.avail_out = static_cast<uInt>(std::min(size - stream.total_out, kLargestStep));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool is_exact = status == Z_STREAM_END && stream.total_in == bytes.size() && stream.total_out == size;
  inflateEnd(&stream);
  return is_exact ? std::optional(std::move(output)) : std::nullopt;
}

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string gunzip(std::string_view bytes) { return Unpacker(source_of(bytes)).read_rest(""); }

}  // namespace stacktap::report
