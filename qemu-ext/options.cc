#include "qemu-ext/options.hh"

#include <algorithm>
#include <sstream>

namespace pccsim
{

namespace
{

std::istream &
operator>>(std::istream &in, Geometry &geometry)
{
    return in >> geometry.entries >> geometry.ways;
}

} // namespace

Options::Options(const std::vector<std::string> &arguments)
{
    for (const std::string &argument : arguments) {
        std::string text = argument;
        std::replace(text.begin(), text.end(), '=', ' ');
        std::replace(text.begin(), text.end(), ':', ' ');
        std::istringstream in(text);
        std::string name;
        in >> name;

        if (name == "cores") {
            in >> cores;
        } else if (name == "tlb") {
            TlbConfig &tlb = tlbs.emplace_back();
            in >> tlb.name >> tlb.level >> tlb.geometry >>
                tlb.geometry.xorIndex >> tlb.sizes >> tlb.serves;
        } else if (name == "walk_caches") {
            in >> walkCaches[0] >> walkCaches[1] >> walkCaches[2];
        } else if (name == "pcc") {
            bool lfu = false;
            in >> pcc.huge >> pcc.giant >> pcc.counterBits >> lfu >>
                pcc.coldFilter >> sharedPcc;
            pcc.replacement = lfu ? Replacement::Lfu : Replacement::Lru;
        } else if (name == "dump") {
            in >> dump.interval >> timeClock >> dump.whenFull;
        } else if (name == "bare") {
            in >> bare;
        } else if (name == "kernel") {
            in >> modelKernel;
        } else if (name == "tracker") {
            in >> ownTracker;
        } else if (name == "alarms") {
            in >> alarms;
        } else if (name == "survey") {
            in >> survey;
        } else if (name == "snapshots") {
            in >> snapshots >> warmLines;
        } else if (name == "profile") {
            in >> profileWalks >> profileReuse;
        } else if (name == "guest") {
            in >> qtestFd >> memoryBytes;
        } else {
            in.setstate(std::ios::failbit);
        }
        if (in.fail() || !in.eof())
            throw std::invalid_argument("cannot read argument " + argument);
    }
}

} // namespace pccsim
