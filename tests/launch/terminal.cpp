#include "tests/launch/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace stacktap::test {

Terminal::Terminal(unsigned short columns) : master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)) {
  const winsize size{.ws_row = 24, .ws_col = columns};
  if (master_ < 0 || unlockpt(master_) != 0 || chmod(ptsname(master_), 0666) != 0 ||
      ioctl(master_, TIOCSWINSZ, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "pseudo-terminal");
  }
}

Terminal::~Terminal() { close(master_); }

Arguments Terminal::session(const Arguments& command) const {
  return Arguments{"sh", "-c", R"(exec setsid --wait --ctty "$@" <>"$0" >&0 2>&0)", ptsname(master_)} + command;
}

void Terminal::type(std::string_view keys) const {
  if (write(master_, keys.data(), keys.size()) < 0) throw std::system_error(errno, std::generic_category(), "type");
}

const std::string& Terminal::text() {
  for (char letter = 0; read(master_, &letter, 1) == 1;) {
    if (letter == '\n' && text_.ends_with('\r')) text_.pop_back();
    text_ += letter;
  }
  return text_;
}

void Terminal::wait_for(const std::string& part) {
  if (!eventually([&] { return text().find(part) != std::string::npos; })) {
    throw std::runtime_error("no '" + part + "' on the terminal: " + text_);
  }
}

}  // namespace stacktap::test
