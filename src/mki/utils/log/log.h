// The log: MKI_LOG(INFO) << "...". What is logged at ERROR also becomes the text of the call's error.
#pragma once

#include <sstream>
#include <string>

#pragma GCC visibility push(default)
namespace Mki::Log {

enum class Level { TRACE, DEBUG, INFO, WARN, ERROR, FATAL, NONE };

bool IsEnabled(Level level);
void SetLevel(Level level);
/// Returns to the level that the environment gives.
void ResetLevel();

void Write(Level level, const char *file, int line, const std::string &message);

/// What this thread has logged at ERROR and above, whatever the level set, since it last called this.
std::string TakeErrors();

class Line {
public:
    Line(Level level, const char *file, int line);
    ~Line();

    std::ostream &Stream() { return text_; }

private:
    Level level_;
    const char *file_;
    int line_;
    std::ostringstream text_;
};

/// Turns a streamed expression into void, so that the macro is one expression and safe under an `if`.
struct Discard {
    void operator&(const std::ostream &) const {}
};

} // namespace Mki::Log
#pragma GCC visibility pop

#define MKI_LOG_AT(condition, level)                                                                                   \
    !((condition) && ((level) >= ::Mki::Log::Level::ERROR || ::Mki::Log::IsEnabled(level)))                            \
        ? void()                                                                                                       \
        : ::Mki::Log::Discard() & ::Mki::Log::Line(level, __FILE__, __LINE__).Stream()

#define MKI_LOG_IF(condition, level) MKI_LOG_AT(condition, ::Mki::Log::Level::level)
#define MKI_LOG(level) MKI_LOG_AT(true, ::Mki::Log::Level::level)
