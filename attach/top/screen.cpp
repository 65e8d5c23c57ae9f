#include "attach/top/screen.h"

#include <termios.h>

#include <clocale>
#include <csignal>

#include "record/system/errors.h"

#define NCURSES_NOMACROS
#include <ncursesw/curses.h>

namespace stacktap {
namespace {

/// Returns a descriptor. If that closes with nothing written to it, the terminal is put back as `modes`.
Fd start_guard(const termios& modes) {
  std::string reset;
  for (const char* name : {"sgr0", "rmkx", "cnorm", "rmcup"}) {
    if (const char* sequence = tigetstr(name)) reset += sequence;
  }
  Pipe pipe;
  if (fork() != 0) return std::move(pipe.write_end);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  close_all_but(pipe.read_end.get());
  if (pipe.read_end.read_all().empty()) {
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    static_cast<void>(Fd(STDOUT_FILENO).write_all(reset));
  }
  _exit(0);
}

}  // namespace

Screen::Screen() {
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  termios modes{};
  tcgetattr(STDIN_FILENO, &modes);
  if (newterm(nullptr, stdout, stdin) == nullptr)
    fail("this kind of terminal is not known here. Set TERM, to xterm for one");
  guard_ = start_guard(modes);
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(25);
  curs_set(0);
}

Screen::~Screen() {
  endwin();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(guard_.write_all("done"));
}

std::size_t Screen::width() { return static_cast<std::size_t>(COLS); }
std::size_t Screen::height() { return static_cast<std::size_t>(LINES); }

int Screen::next_key() {
  constexpr int kEscape = 27;
  switch (const int key = wgetch(stdscr)) {
    case ERR:
      return kNoKey;
    case KEY_UP:
    case 'k':
      return kUp;
    case KEY_DOWN:
    case 'j':
      return kDown;
    case KEY_PPAGE:
      return kPageUp;
    case KEY_NPAGE:
      return kPageDown;
    case KEY_RIGHT:
    case KEY_ENTER:
    case '\n':
      return kOpen;
    case KEY_LEFT:
    case KEY_BACKSPACE:
    case kEscape:
      return kBack;
    default:
      return key < kUp ? key : 0;
  }
}

void Screen::show(const std::vector<ScreenLine>& lines) {
  werase(stdscr);
  for (int row = 0; row < std::min(LINES, static_cast<int>(lines.size())); ++row) {
    const auto& [text, style] = lines[static_cast<std::size_t>(row)];
    mvwaddnstr(stdscr, row, 0, text.c_str(), COLS);
    if (style != ScreenLine::Style::plain)
      mvwchgat(stdscr, row, 0, -1, style == ScreenLine::Style::heading ? A_BOLD : A_REVERSE, 0, nullptr);
  }
  wrefresh(stdscr);
}

}  // namespace stacktap
