# The files are taken as they are: nothing is built, stripped, or scanned for dependencies.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6T0.xzdio

Name: forebay
Version: %{forebay_version}
Release: 1
Summary: Relays events into Databricks through a durable local log
License: See /usr/share/doc/forebay/libraries.txt
AutoReqProv: no
Requires: ca-certificates
Requires(post): /usr/sbin/useradd

%description
It reads Event Hubs, Queue Storage, MQTT and HTTP, and keeps each event until
Zerobus has acknowledged it. It brings its own libraries.

%install
cp -a "%{bundle}" "%{buildroot}/usr"

%pre -f %{scripts}/before-install
%post -f %{scripts}/after-install
%preun -f %{scripts}/before-remove
%postun -f %{scripts}/after-remove

%files
%defattr(-,root,root,-)
/usr/bin/*
/usr/lib/forebay
/usr/lib/systemd/system/forebay.service
/usr/share/bash-completion/completions/forebay
/usr/share/man/man1/forebay.1
%doc /usr/share/doc/forebay
