#include "report/formats/gzip.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <stdexcept>

namespace stacktap::report {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;

using Block = std::array<char, 1 << 16>;
using StreamGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;

std::size_t expansion_limit(std::size_t compressed_size) { return (std::size_t{128} << 20) + 50 * compressed_size; }

/// Points `stream` at an empty `block`, and at more of `input` if it has used up what it had: zlib counts in 32 bits.
void refill(z_stream& stream, std::string_view& input, Block& block) {
  if (stream.avail_in == 0) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(std::min<std::size_t>(input.size(), 1 << 30));
    input.remove_prefix(stream.avail_in);
  }
  stream.next_out = reinterpret_cast<Bytef*>(block.data());
  stream.avail_out = static_cast<uInt>(block.size());
}

std::string compress_with(int strategy, std::string_view input) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, strategy) != Z_OK) {
    throw std::bad_alloc();
  }
  const StreamGuard guard(&stream, &deflateEnd);
  std::string output;
  Block block;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    refill(stream, input, block);
    status = deflate(&stream, input.empty() ? Z_FINISH : Z_NO_FLUSH);
    output.append(block.data(), block.size() - stream.avail_out);
  }
  return output;
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string gzip(std::string_view bytes) {
  std::string compressed = compress_with(Z_DEFAULT_STRATEGY, bytes);
  // Very repetitive data would be taken for a bomb. Huffman coding alone shrinks it at most eightfold.
  return bytes.size() <= expansion_limit(compressed.size()) ? compressed : compress_with(Z_HUFFMAN_ONLY, bytes);
}

std::string gunzip(std::string_view bytes) {
  const std::size_t limit = expansion_limit(bytes.size());
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const StreamGuard guard(&stream, &inflateEnd);
  std::string output;
  Block block;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    refill(stream, bytes, block);
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) throw std::runtime_error("it is cut short: copy or record it again");
    if (status != Z_OK && status != Z_STREAM_END) {
      throw std::runtime_error(fmt::format("its gzip data is damaged ({}): copy or record it again",
                                           stream.msg != nullptr ? stream.msg : zError(status)));
    }
    const std::size_t size = block.size() - stream.avail_out;
    if (output.size() + size > limit) {
      throw std::runtime_error(
          fmt::format("it expands to more than {} MiB, which no profile of its size does", limit >> 20));
    }
    output.append(block.data(), size);
  }
  if (stream.avail_in > 0 || !bytes.empty()) {
    throw std::runtime_error("it has more bytes after its gzip data: to merge recordings, name each as its own file");
  }
  return output;
}

}  // namespace stacktap::report
