# Read by test/fuzz/run after the build's Makefile.
fuzz_sanitizers = -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_compile = clang++ -std=c++20 -O0 -gline-tables-only $(fuzz_sanitizers) -D_GLIBCXX_ASSERTIONS \
  $(DEFS) $(AM_CPPFLAGS) $(CPPFLAGS) $(CGROUP_CFLAGS)

fuzz/fuzzer: $(fuzz_objects) libtools.la libcore.la
	clang++ $(fuzz_sanitizers) -o $@ $(fuzz_objects) .libs/libtools.a .libs/libcore.a \
	  $(CORE_LIBS) $(TOOLS_LIBS) $(XROOTD_LIBS) $(CGROUP_LIBS) $(MUNGE_LIBS)

fuzz/common.pch: $(srcdir)/test/common_headers.hpp
	$(fuzz_compile) -fpch-instantiate-templates -x c++-header -o $@ $<

$(fuzz_objects): fuzz/%.o: $(srcdir)/% fuzz/common.pch
	$(MKDIR_P) $(@D)
	$(fuzz_compile) -include-pch fuzz/common.pch -MMD -MP -c -o $@ $<

-include $(fuzz_objects:.o=.d)
