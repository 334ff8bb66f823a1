// The saved state of the model or of a tracker, as a list of 64-bit words.
// Values must be read back in the order in which they were written.

#ifndef PCCSIM_MODEL_BASE_STATE_HH
#define PCCSIM_MODEL_BASE_STATE_HH

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace pccsim
{

struct State
{
    std::vector<uint64_t> words;
    size_t position = 0;

    template <class... Values>
    void
    put(Values... values)
    {
        (words.push_back(static_cast<uint64_t>(values)), ...);
    }

    uint64_t
    next()
    {
        if (position == words.size())
            throw std::invalid_argument("the saved PCC state is cut short");
        return words[position++];
    }

    template <class... Values>
    void
    get(Values &...values)
    {
        ((values = static_cast<Values>(next())), ...);
    }

    void
    putText(const std::string &text)
    {
        put(text.size());
        words.insert(words.end(), text.begin(), text.end());
    }

    std::string
    nextText()
    {
        std::string text;
        for (uint64_t left = next(); left; left--)
            text += static_cast<char>(next());
        return text;
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_STATE_HH
