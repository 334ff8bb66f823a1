// Text as people save it, cut into lines of words.

#ifndef PCCSIM_DISK_IMAGES_TOOLS_LINES_HH
#define PCCSIM_DISK_IMAGES_TOOLS_LINES_HH

#include <algorithm>
#include <charconv>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "disk-images/tools/graph.hh"

namespace graphs
{

class Lines
{
  public:
    explicit Lines(std::istream &in) : bytes(bytesLeft(in)), in(*in.rdbuf()) {}

    /** The next line, whatever it holds. LF, CRLF and CR all end one. */
    bool
    nextRaw()
    {
        if (in.sgetc() == EOF)
            return false;
        number++;
        text.clear();
        int c = 0;
        while ((c = in.sbumpc()) != EOF && c != '\n' && c != '\r') {
            if (!c)
                fail("this is not ASCII or UTF-8 text");
            text += static_cast<char>(c);
        }
        if (c == '\r' && in.sgetc() == '\n')
            in.sbumpc();
        if (number == 1 && !text.rfind("\xef\xbb\xbf", 0))
            text.erase(0, 3);
        done += text.size() + 1;
        if (number % (1 << 20) == 0)
            reportShare(0.6 * double(done) / double(bytes));
        split();
        return true;
    }

    /** Skips lines that hold only a comment, and blank ones if asked to. */
    bool
    next(bool skip_blank = true)
    {
        while (nextRaw()) {
            if (!words.empty() || (!skip_blank && !commented))
                return true;
        }
        return false;
    }

    [[noreturn]] void
    fail(const std::string &cause) const
    {
        throw std::invalid_argument("line " + std::to_string(number) + ": " +
                                    cause);
    }

    void
    expectWords(size_t count) const
    {
        if (words.size() != count)
            fail("expected " + std::to_string(count) + " columns, and found " +
                 std::to_string(words.size()));
    }

    uint64_t
    whole(size_t index, uint64_t least = 0, uint64_t most = UINT64_MAX) const
    {
        const auto value = parse<uint64_t>(index, "a whole number");
        if (value < least || value > most)
            fail(std::to_string(value) + " is not from " +
                 std::to_string(least) + " to " + std::to_string(most));
        return value;
    }

    /** A fraction is cut off, as GAP cuts it. */
    int32_t
    weight(size_t index) const
    {
        const auto value = parse<double>(index, "a weight");
        if (!(value >= -INT32_MAX && value <= INT32_MAX))
            fail("the weight does not fit in 32 bits");
        return static_cast<int32_t>(value);
    }

    const uint64_t bytes;
    std::string text;
    std::vector<std::string_view> words;

  private:
    void
    split()
    {
        const auto gap = [](char c) {
            return c == ' ' || c == '\t' || c == ',' || c == ';' || c == '"';
        };
        const auto end = std::find_if(text.begin(), text.end(), [](char c) {
            return c == '#' || c == '%';
        });
        commented = end != text.end();
        for (const char *cell :
             {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!"}) {
            if (commented &&
                !text.compare(end - text.begin(), std::strlen(cell), cell))
                fail(std::string(cell) + " is a spreadsheet's error");
        }
        words.clear();
        for (auto at = text.begin();
             (at = std::find_if_not(at, end, gap)) != end;) {
            const auto stop = std::find_if(at, end, gap);
            words.emplace_back(&*at, stop - at);
            at = stop;
        }
    }

    template <class Number>
    Number
    parse(size_t index, const char *kind) const
    {
        if (index >= words.size())
            fail("the line is cut short");
        const std::string_view word = words[index];
        const char *end = word.data() + word.size();
        Number value{};
        const auto [stop, error] = std::from_chars(word.data(), end, value);
        // A table library may write a whole number as 12.0.
        const bool zeros =
            stop != end && *stop == '.' &&
            std::all_of(stop + 1, end, [](char c) { return c == '0'; });
        if (error != std::errc() || (stop != end && !zeros))
            fail("'" + std::string(word.substr(0, 40)) + "' is not " + kind);
        return value;
    }

    std::streambuf &in;
    uint64_t number = 0;
    uint64_t done = 0;
    bool commented = false;
};

} // namespace graphs

#endif // PCCSIM_DISK_IMAGES_TOOLS_LINES_HH
