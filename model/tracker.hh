// The interface that a user's tracker implements, under its released name.

#include "model/plugins/tracker.hh"
