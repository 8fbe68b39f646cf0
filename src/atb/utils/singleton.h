// One instance of a class in each library.
#pragma once

namespace atb {

template <class T> __attribute__((visibility("hidden"))) T &GetSingleton()
{
    static T instance;
    return instance;
}

} // namespace atb
