# IOGATE_CXX checks for C++20 and for CLI11, which is only headers.
AC_DEFUN([IOGATE_CXX], [
  iogate_saved_cxxflags=$CXXFLAGS
  CXXFLAGS="$CXXFLAGS -std=c++20"
  AC_MSG_CHECKING([whether $CXX supports C++20])
  AC_COMPILE_IFELSE(
    [AC_LANG_PROGRAM([[
      #include <charconv>
      #include <concepts>
      #include <span>
    ]], [[
      std::floating_point auto number = 0.0;
      std::span<const char> text("1");
      std::from_chars(text.data(), text.data() + 1, number);
    ]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([iogate needs a C++20 compiler, such as g++ 11 or later. Name one with CXX=PATH.])])
  AC_CHECK_HEADER([CLI/Version.hpp], [],
    [AC_MSG_ERROR([CLI11 is missing. Install libcli11-dev or cli11-devel.])], [ ])
  CXXFLAGS=$iogate_saved_cxxflags
])
