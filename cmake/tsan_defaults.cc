// Linked into every program of a TSan build, so that the settings reach the tests' children.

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
