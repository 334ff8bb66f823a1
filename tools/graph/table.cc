// Finds an edge list's separator and header, and cuts its rows into cells.

#include "tools/graph/table.hh"

#include "tools/graph/columns.hh"

namespace graphs
{

namespace
{

using Cells = std::vector<std::string_view>;

/**
 * Cuts `text` at each separator that is outside quotes. A comment can start
 * only in the last of the `columns`, so an earlier cell may hold 50% or #1.
 */
void
cut(std::string_view text, char separator, size_t columns, Cells &cells)
{
    cells.clear();
    bool quoted = false;
    for (size_t start = 0, at = 0;; at++) {
        const bool last =
            at == text.size() || (!quoted && isCommentMark(text[at]) &&
                                  cells.size() + 1 >= columns);
        if (last || (!quoted && text[at] == separator)) {
            cells.push_back(trimmed(text.substr(start, at - start), " \t\";"));
            start = at + 1;
        }
        if (last)
            return;
        quoted ^= text[at] == '"';
    }
}

/** Finds a line's separator, trying first what follows a leading number. */
char
separatorOf(std::string_view text)
{
    constexpr std::string_view choices = "\t;,|";
    text = trimmed(text, " ");
    const size_t end = text.find_first_not_of("0123456789.");
    if (end && end != text.npos) {
        const char next = text[text.find_first_not_of(' ', end)];
        if (choices.find(next) != choices.npos)
            return next;
        if (text[end] == ' ')
            return ' ';
    }
    Cells cells;
    for (const char choice : choices) {
        cut(text, choice, SIZE_MAX, cells);
        if (cells.size() > 1)
            return choice;
    }
    return ' ';
}

/** Whether this is ",0,1,2...", which pandas puts above nameless columns. */
bool
numbersColumns(const Cells &cells)
{
    for (size_t i = 1; i < cells.size(); i++) {
        if (cells[i] != std::to_string(i - 1))
            return false;
    }
    return cells.size() > 2 && cells[0].empty();
}

/** Reduces NetworkX's "0 1 {'kind': 2, 'weight': 5}" to "0 1 5". */
void
keepOnlyWeight(Cells &cells)
{
    std::string_view weight;
    for (size_t i = 2; i + 1 < cells.size(); i++) {
        if (trimmed(cells[i], "{") == "'weight':")
            weight = trimmed(cells[i + 1], "}");
    }
    cells.resize(3);
    cells[2] = weight;
}

} // namespace

Table::Table(Lines &lines, const Options &options)
    : lines(lines), options(options)
{
    const uint64_t above = options.header == "none" ? 0 : findHeader();
    lines.rewind();
    comments.clear();
    do {
        if (!nextLine())
            lines.fail("the file holds no edges between numbered vertices");
    } while (lines.number <= above);
    if (options.header == "none")
        comments.clear();

    separator = separatorOf(header);
    if (separator == ' ' || lines.text.find(separator) == lines.text.npos)
        separator = separatorOf(lines.text);
    // Tabs may only line the columns up, and KONECT mixes them with spaces.
    if (separator == '\t' && separatorOf(header) != '\t') {
        split('\t', 0);
        if (!asWhole(cells[0]) || !asWhole((*this)[1]) ||
            (filled() > 2 && cells[2].find(' ') != cells[2].npos &&
             std::isdigit(static_cast<uint8_t>(cells[2][0]))))
            separator = ' ';
    }
    split(separator, header.empty() ? 0 : SIZE_MAX);
    takeNames(header, false);
    for (auto at = comments.rbegin(); names.empty() && at != comments.rend();
         ++at)
        takeNames(at->substr(at->find_last_of("#%:") + 1), true);
    split(separator, names.size());
    least = std::max<size_t>(filled(), 2);
    most = std::max({least, cells.size(), names.size()});
}

size_t
Table::filled() const
{
    size_t count = cells.size();
    while (count && cells[count - 1].empty())
        count--;
    return count;
}

bool
Table::nextRow()
{
    // Files that were joined repeat their header.
    do {
        if (!nextLine())
            return false;
    } while (lines.text == header);
    rows++;
    split(separator, names.size());
    if (cells.size() != most && (separator == '\t' || cells.size() == 1)) {
        lines.split();
        if (lines.words.size() == least)
            cells = lines.words;
    }
    if (cells.size() < least || filled() > most)
        lines.fail("expected " + std::to_string(least) +
                   " columns, and found " + std::to_string(filled()) +
                   (rows == 1 && names.empty() && filled() > 1
                        ? advice(":header=skip", "if it starts with its size")
                        : ""));
    if (cells[0] == "Total" || cells[0] == "TOTAL" || cells[0] == "Sum" ||
        cells[0] == "Grand Total")
        lines.fail("this row holds totals, and not an edge; remove it");
    return true;
}

/** Moves to the next line that is neither blank nor a comment. */
bool
Table::nextLine()
{
    while (lines.nextRaw()) {
        const auto start =
            std::find_if_not(lines.text.begin(), lines.text.end(), isGap);
        if (start == lines.text.end())
            continue;
        if (!isCommentMark(*start))
            return true;
        lines.refuseSpreadsheetError(&*start);
        if (!least)
            comments.push_back(lines.text);
    }
    return false;
}

void
Table::split(char at, size_t columns)
{
    if (at != ' ')
        return cut(lines.text, at, columns, cells);
    lines.split();
    cells = lines.words;
    if (cells.size() > 2 && cells[2][0] == '{')
        keepOnlyWeight(cells);
}

/**
 * Looks through the rows of words that open the file. The header is the last
 * one that names both ends of an edge, or else the last one of all.
 * @return The last line that is not an edge.
 */
uint64_t
Table::findHeader()
{
    uint64_t above = 0;
    bool named = false;
    while (nextLine()) {
        if (options.header == "skip")
            return lines.number;
        split(separatorOf(lines.text), SIZE_MAX);
        const auto numbers = std::count_if(cells.begin(), cells.end(), asReal);
        const bool ends = namesEnds({cells.begin(), cells.end()});
        if (!above && numbersColumns(cells)) {
            const std::string text = lines.text;
            const uint64_t line = lines.number;
            // The line is an edge if the first column is empty below it too.
            if (!nextLine() || lines.text[0] == text[0])
                return 0;
            header = text;
            return line;
        }
        if (numbers && !ends && (numbers > 1 || asReal(cells[0])))
            break;
        if (ends || (!numbers && !named))
            header = lines.text;
        if (ends || !numbers)
            above = lines.number;
        named |= ends;
    }
    return above;
}

/** Takes the names in `text`, unless they cannot be those of these columns. */
void
Table::takeNames(const std::string &text, bool commented)
{
    Cells found;
    const char own = separatorOf(text);
    cut(text, own, SIZE_MAX, found);
    if (own == ' ' || separator == ' ')
        found.erase(std::remove(found.begin(), found.end(), ""), found.end());
    names.assign(found.begin(), found.end());
    const bool ends = namesEnds(names);
    // R's write.table gives the row names no heading, and puts them in quotes.
    if (!commented && names.size() + 1 == filled() && names.size() > 1 &&
        text[0] == '"' && lines.text[0] == '"')
        names.insert(names.begin(), "");
    const bool fits = names.size() >= filled() &&
                      (names.size() <= cells.size() || (ends && own != ' '));
    if (ends && !fits && !commented && names.size() + 1 == filled() &&
        !asWhole(options.from))
        lines.fail("this row has one more column than the header" +
                   advice(":from=2:to=3", "if the first is a row number, or "
                                          ":from=1:to=2 if it is the source"));
    // Neither a title nor prose such as "# edges from to" names any column.
    const bool title =
        names.size() - std::count(names.begin(), names.end(), "") < 2 &&
        !(names.size() == 2 && names[0].empty());
    if (!fits || title ||
        (commented && (!ends || (own == ' ' && !isKnownName(names[0])))))
        names.clear();
}

} // namespace graphs
