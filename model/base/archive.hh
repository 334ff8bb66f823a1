// Saves and loads a part of the model, for checkpoints and snapshots. The part
// lists its members once, in archive(), so the two directions cannot disagree.

#ifndef PCCSIM_MODEL_BASE_ARCHIVE_HH
#define PCCSIM_MODEL_BASE_ARCHIVE_HH

#include <map>
#include <type_traits>

#include "model/base/state.hh"

namespace pccsim
{

struct Archive
{
    enum Direction : uint8_t { Save, Load };

    State &state;
    Direction direction;

    template <class... Values>
    void
    operator()(Values &...values)
    {
        (transfer(values), ...);
    }

  private:
    template <class Value>
    void
    transfer(Value &value)
    {
        if constexpr (std::is_scalar_v<Value>)
            direction == Save ? state.put(value) : state.get(value);
        else if constexpr (std::is_abstract_v<Value>) // a Tracker
            direction == Save ? value.save(state) : value.load(state);
        else
            value.archive(*this);
    }

    void
    transfer(std::string &text)
    {
        if (direction == Save)
            state.putText(text);
        else
            text = state.nextText();
    }

    template <class First, class Second>
    void
    transfer(std::pair<First, Second> &pair)
    {
        (*this)(pair.first, pair.second);
    }

    template <class Item>
    void
    transfer(std::vector<Item> &items)
    {
        size_t size = items.size();
        transfer(size);
        items.resize(size);
        for (Item &item : items)
            transfer(item);
    }

    template <class Key, class Value>
    void
    transfer(std::map<Key, Value> &table)
    {
        std::vector<std::pair<Key, Value>> items(table.begin(), table.end());
        transfer(items);
        if (direction == Load)
            table = {items.begin(), items.end()};
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_ARCHIVE_HH
