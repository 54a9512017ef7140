AC_INIT([iogate], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

IOGATE_SLURM

AC_PROG_CXX
AM_PROG_AR
AC_LANG([C++])
LT_INIT([disable-static])
IOGATE_CXX

PKG_CHECK_MODULES([CORE], [jansson fmt libmd])
PKG_CHECK_MODULES([TOOLS], [libcurl pugixml libmicrohttpd libacl sqlite3 >= 3.35])
PKG_CHECK_MODULES([MUNGE], [munge])
AC_CHECK_HEADER([asio/version.hpp], [], [AC_MSG_ERROR([standalone Asio is missing: libasio-dev or asio-devel])])
AC_ARG_WITH([libcgroup],
  [AS_HELP_STRING([--without-libcgroup], [read and write the cgroup files directly])])
AS_IF([test "$with_libcgroup" != no], [PKG_CHECK_MODULES([CGROUP], [libcgroup], [],
  [AC_MSG_ERROR([libcgroup is missing. Install libcgroup-dev, or pass --without-libcgroup.])])])
AM_CONDITIONAL([HAVE_LIBCGROUP], [test "$with_libcgroup" != no])
PKG_CHECK_MODULES([CHECK], [check])
IOGATE_XROOTD
AC_PATH_PROG([SCDOC], [scdoc])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings in src/ as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
