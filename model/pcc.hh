// The PCC's tables, which a user's tracker may build on, under its released
// name.

#include "model/plugins/pcc.hh"
