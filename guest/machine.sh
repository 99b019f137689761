# shellcheck shell=bash
# The guest's hardware, under software emulation. guest/init sets it up, and docs/devices.md lists it.

readonly BLOCK=4096

# make_drive NAME SIZE [FOLDER]: an ext4 image that the user owns, with the files of FOLDER.
make_drive() {
  truncate -s "$2" "$1.img"
  mkfs.ext4 -q -b $BLOCK -m 0 -N 256 -O ^has_journal -E "root_owner=$(id -u):$(id -g),lazy_itable_init=0" \
    ${3:+-d "$3"} "$1.img"
  : >"$1.faults"
}

# break_blocks NAME read|write BLOCK...
break_blocks() {
  local block
  for block in "${@:3}"; do
    printf '[inject-error]\nevent = "none"\niotype = "%s"\nerrno = "5"\nsector = "%s"\n' "$2" $((block * BLOCK / 512))
  done >"$1.faults"
}

# The faulty drives are small, so that a scratch file that fills one must cover its block at 20 MiB or at 26 MiB.
make_drives() {
  make_drive good 512M
  make_drive unwritable 32M
  break_blocks unwritable write 5120 6656
  mkdir model
  head -c 6M <(yes weights) >model/model.bin
  make_drive unreadable 32M model
  break_blocks unreadable read 5120 6656 "$(debugfs -R 'bmap model.bin 700' unreadable.img 2>/dev/null)"
}

# boot FOLDER: runs initrd.cpio from the current folder on the kernel in FOLDER.
boot() {
  local qemu=(qemu-system-x86_64) options=() name
  if [ -d "$1/qemu/usr" ]; then
    qemu=("$1/qemu/usr/bin/qemu-system-x86_64" -L "$1/qemu/usr/share/qemu" -L "$1/qemu/usr/share/seabios")
  fi
  # Linux commits no CXL region under a hypervisor. With an HPET as well, the ACPI tables outgrow SeaBIOS.
  options+=(-accel "tcg,thread=multi" -cpu "max,-hypervisor" -smp "2,sockets=1"
    -machine "q35,nvdimm=on,cxl=on,hpet=off" -m "1728M,slots=4,maxmem=8G"
    -nodefaults -nic none -display none -serial stdio -no-reboot)
  options+=(-object "memory-backend-ram,id=near,size=1536M" -numa "node,nodeid=0,cpus=0-1,memdev=near"
    -object "memory-backend-ram,id=far,size=192M" -numa "node,nodeid=1,memdev=far" -numa "node,nodeid=2")
  options+=(-object "memory-backend-ram,id=dax,size=128M" -device "nvdimm,memdev=dax,node=1"
    -object "memory-backend-ram,id=locked,size=128M" -device "nvdimm,memdev=locked,node=0"
    -object "memory-backend-ram,id=kmem,size=256M" -device "nvdimm,memdev=kmem,node=2")
  options+=(-object "memory-backend-ram,id=cxl,size=256M,share=on" -device "pxb-cxl,bus_nr=12,bus=pcie.0,id=cxl.1"
    -device "cxl-rp,port=0,bus=cxl.1,id=rp0,chassis=0,slot=2" -device "cxl-type3,bus=rp0,volatile-memdev=cxl,sn=1"
    -M "cxl-fmw.0.targets.0=cxl.1,cxl-fmw.0.size=4G")
  for name in good unwritable unreadable; do
    options+=(-drive "file=blkdebug:$name.faults:$name.img,if=none,id=$name,format=raw,cache=unsafe"
      -device "nvme,drive=$name,serial=$name,logical_block_size=$BLOCK,physical_block_size=$BLOCK,bus=pcie.0")
  done
  # The guest runs the host's JDK and classes where they are, read-only.
  options+=(-fsdev "local,id=host,path=/,security_model=none,readonly=on,multidevs=remap"
    -device "virtio-9p-pci,fsdev=host,mount_tag=host,bus=pcie.0"
    -fsdev "local,id=share,path=share,security_model=none" -device "virtio-9p-pci,fsdev=share,mount_tag=share,bus=pcie.0")
  # Without nokaslr the kernel sometimes lands on node 1, and takes a third of it.
  timeout --foreground "${TIERMEM_GUEST_SECONDS:-600}" "${qemu[@]}" "${options[@]}" -kernel "$1/vmlinuz" -initrd initrd.cpio \
    -append "console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off nokaslr memhp_default_state=online_movable" </dev/null
}
