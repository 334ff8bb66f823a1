# A Debian image for pccsim. `pccsim image` bootstraps a bare system, and gives it to this
# template with the variables below. It needs no KVM.

variable "base" { type = string }
variable "kernel" { type = string }
variable "initrd" { type = string }
variable "key" { type = string }
variable "output" { type = string }
variable "megabytes" { type = string }

variable "staged" {
  type        = string
  description = "A folder of root.tar, packages and setup.sh, which provision.sh reads"
}

source "qemu" "debian" {
  iso_url              = var.base
  iso_checksum         = "none"
  disk_image           = true
  disk_size            = "${var.megabytes}M"
  format               = "raw"
  accelerator          = "tcg"
  memory               = 1024
  headless             = true
  vnc_bind_address     = "127.0.0.1"
  boot_wait            = "1s"
  output_directory     = var.output
  vm_name              = "image"
  ssh_username         = "root"
  ssh_private_key_file = var.key
  ssh_timeout          = "20m"
  shutdown_command     = "sync; echo u >/proc/sysrq-trigger; echo o >/proc/sysrq-trigger"

  qemuargs = [
    ["-kernel", var.kernel],
    ["-initrd", var.initrd],
    ["-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off init=/sbin/provision-init"],
    ["-serial", "file:console.log"],
    # Packer's own forwarding would listen on every interface.
    ["-netdev", "user,id=user.0,ipv6=off,hostfwd=tcp:127.0.0.1:{{ .SSHHostPort }}-:22"],
    ["-device", "virtio-net,netdev=user.0"],
    ["-device", "virtio-rng"],
  ]
}

build {
  sources = ["source.qemu.debian"]

  provisioner "file" {
    source      = var.staged
    destination = "/tmp"
  }

  provisioner "shell" {
    script = "${path.root}/provision.sh"
  }
}
