// Reads a text file line by line, and cuts each line into words.

#ifndef PCCSIM_TOOLS_GRAPH_LINES_HH
#define PCCSIM_TOOLS_GRAPH_LINES_HH

#include "tools/graph/graph.hh"
#include "tools/graph/words.hh"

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
        if (startsWith(text, "\ufeff"))
            text.erase(0, 3);
        done += text.size() + 1;
        if (number % (1 << 20) == 0)
            reportShare(0.6 * double(done) / double(bytes));
        return true;
    }

    /** Skips lines that hold only a comment, and blank ones if asked to. */
    bool
    next(bool skip_blank = true)
    {
        while (nextRaw()) {
            const bool commented = split();
            if (!words.empty() || (!skip_blank && !commented))
                return true;
        }
        words.clear();
        return false;
    }

    void
    rewind()
    {
        in.pubseekpos(0, std::ios::in);
        number = done = 0;
    }

    /** Estimates the file's lines from samples, and goes back to the first. */
    uint64_t
    estimateCount()
    {
        const uint64_t stride = bytes / 64 + 1;
        std::string block(std::min<uint64_t>(stride, 1 << 14), 0);
        double ends = 0;
        double seen = 1;
        for (uint64_t at = 0; at < bytes; at += stride) {
            in.pubseekpos(at, std::ios::in);
            const auto got = in.sgetn(block.data(), block.size());
            const auto end = block.begin() + got;
            ends += std::max(std::count(block.begin(), end, '\n'),
                             std::count(block.begin(), end, '\r'));
            seen += got;
        }
        rewind();
        return uint64_t(ends / seen * double(bytes)) + 1;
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

    /** A spreadsheet's error starts with #, but is not a comment. */
    void
    refuseSpreadsheetError(std::string_view rest) const
    {
        for (const char *cell :
             {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!"}) {
            if (startsWith(rest, cell))
                fail(std::string(cell) + " is a spreadsheet's error");
        }
    }

    std::string_view
    word(size_t index) const
    {
        if (index >= words.size())
            fail("the line is cut short");
        return words[index];
    }

    uint64_t
    wholeOf(std::string_view word) const
    {
        const auto value = asWhole(word);
        if (!value)
            fail(inQuotes(word) + " is not a whole number");
        return *value;
    }

    uint64_t
    whole(size_t index, uint64_t least = 0, uint64_t most = UINT64_MAX) const
    {
        const uint64_t value = wholeOf(word(index));
        if (value < least || value > most)
            fail(std::to_string(value) + " is not from " +
                 std::to_string(least) + " to " + std::to_string(most));
        return value;
    }

    /** Fills `words`, and returns whether the line has a comment. */
    bool
    split()
    {
        const auto end = std::find_if(text.begin(), text.end(), isCommentMark);
        if (end != text.end())
            refuseSpreadsheetError(&*end);
        words.clear();
        for (auto at = text.begin();
             (at = std::find_if_not(at, end, isGap)) != end;) {
            const auto stop = std::find_if(at, end, isGap);
            words.emplace_back(&*at, stop - at);
            at = stop;
        }
        return end != text.end();
    }

    const uint64_t bytes;
    uint64_t number = 0;
    std::string text;
    std::vector<std::string_view> words;

  private:
    std::streambuf &in;
    uint64_t done = 0;
};

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_LINES_HH
