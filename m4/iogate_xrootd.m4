# Sets XROOTD_CFLAGS and XROOTD_LIBS, and defines HAVE_XROOTD if the client library is usable.
# XRootD ships no pkg-config file.
AC_DEFUN([IOGATE_XROOTD], [
  AC_ARG_WITH([xrootd],
    [AS_HELP_STRING([--with-xrootd@<:@=PREFIX@:>@],
      [build Monitor=xrootd with the XRootD client library @<:@default: if found@:>@])],
    [], [with_xrootd=check])
  XROOTD_CFLAGS="-isystem /usr/include/xrootd"
  XROOTD_LIBS="-lXrdCl"
  AS_CASE([$with_xrootd], [yes|no|check], [], [
    XROOTD_CFLAGS="-isystem $with_xrootd/include/xrootd"
    XROOTD_LIBS="-L$with_xrootd/lib64 -L$with_xrootd/lib -lXrdCl"])

  iogate_xrootd=no
  AS_IF([test "$with_xrootd" != no], [
    AC_MSG_CHECKING([for the XRootD client library])
    iogate_saved_cppflags=$CPPFLAGS
    iogate_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $XROOTD_CFLAGS"
    LIBS="$XROOTD_LIBS $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <XrdCl/XrdClURL.hh>]], [[return XrdCl::URL("").IsValid();]])],
      [iogate_xrootd=yes])
    CPPFLAGS=$iogate_saved_cppflags
    LIBS=$iogate_saved_libs
    AC_MSG_RESULT([$iogate_xrootd])])

  AS_CASE([$iogate_xrootd:$with_xrootd],
    [yes:*], [AC_DEFINE([HAVE_XROOTD], [1], [Define if the XRootD client library is usable.])],
    [no:no|no:check], [XROOTD_CFLAGS= XROOTD_LIBS=],
    [AC_MSG_ERROR([--with-xrootd needs libxrootd-client-dev or xrootd-client-devel])])
  AC_SUBST([XROOTD_CFLAGS])
  AC_SUBST([XROOTD_LIBS])
])
