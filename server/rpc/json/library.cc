// The compiled part of Boost.JSON, which is otherwise a library of its own.

#include "boost/json/src.hpp"
