// Linked into every program of a sanitizer build, so that the settings reach the tests' children.

// The distribution's libraries are not instrumented, so ThreadSanitizer cannot see their own
// atomics and would take what they order for races.
extern "C" const char* __tsan_default_options() {
  return "ignore_noninstrumented_modules=1:halt_on_error=1";
}

extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:librocksdb.so\n"
         "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgrpc++.so\n"
         "called_from_lib:libgpr.so\n"
         "called_from_lib:libabsl_synchronization.so\n";
}

// libpqxx 6.4 loses one result, about 2 KB, when a connection breaks during a query.
extern "C" const char* __lsan_default_suppressions() { return "leak:libpqxx-6.4.so\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
