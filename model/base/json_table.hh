// Named settings, such as the description of the hardware that both engines
// give the model. scripts/pccsim/config declares the names.
//
// There are no defaults: a name that is missing, or a value of the wrong type,
// throws std::invalid_argument. Only json_table.cc includes the JSON library,
// because it is slow to compile and a user's tracker must build without it.

#ifndef PCCSIM_MODEL_BASE_JSON_TABLE_HH
#define PCCSIM_MODEL_BASE_JSON_TABLE_HH

#include <memory>
#include <string>
#include <vector>

namespace pccsim
{

class JsonTable
{
  public:
    using Strings = std::vector<std::string>;

    explicit JsonTable(const std::string &json);

    /** The table that is nested in this one under a name. */
    JsonTable operator[](const std::string &name) const;

    /** The names in this table, in the order in which they were written. */
    Strings names() const;

    /** The end of json_table.cc lists the types that can be read. */
    template <class Value>
    Value get(const std::string &name) const;

    /** Reads one of the `options`, and returns its index among them. */
    unsigned oneOf(const std::string &name, const Strings &options) const;
    /** Reads a list of `options`, and sets the bit at each one's index. */
    unsigned setOf(const std::string &name, const Strings &options) const;

  private:
    struct Node;
    std::shared_ptr<const Node> node;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_JSON_TABLE_HH
