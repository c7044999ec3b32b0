"""macOS: the rules as a Seatbelt profile, in which the last line that matches a path wins."""

from rolemux.sandbox.policy import Policy, Rules

# Neither the keychain nor the services that start other programs are among these.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.system.notification_center",
    "com.apple.system.logger",
    "com.apple.logd",
    "com.apple.bsd.dirhelper",
    "com.apple.FSEvents",
)
_NETWORK_SERVICES = (
    "com.apple.SystemConfiguration.configd",
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.trustd.agent",
    "com.apple.networkd",
)
_ALWAYS = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm system-socket)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (regex #"^/dev/fd/"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"""
_OPERATIONS = {
    "read": ("(allow file-read-data {})", "(deny file-write* {})"),
    "write": ("(allow file-read-data file-write* network-bind network-outbound {})",),
    "hidden": ("(deny file-read-data file-write* network-outbound {})",),
}


def prefix(policy: Policy, rules: Rules) -> list[str]:
    """What to put before a command."""
    network = policy.sandbox.network
    services = " ".join(f'(global-name "{name}")' for name in _SERVICES + (_NETWORK_SERVICES * network))
    lines = [_ALWAYS, *[_NETWORK] * network, f"(allow mach-lookup {services})"]
    for path, rule in sorted(rules.items(), key=lambda item: item[0].parts):
        quoted = '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
        lines += [line.format(f"(subpath {quoted})") for line in _OPERATIONS[rule.access]]
        if rule.access == "write" and any(path in other.parents for other in rules):
            lines.append(f"(deny file-write-unlink (literal {quoted}))")
    return [policy.sandbox.program, "-p", "\n".join(lines), "--"]
