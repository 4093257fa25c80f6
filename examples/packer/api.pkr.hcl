# Bakes a decision into an image. Put decision.yml and your own variables.yml beside this file, and run:
#   packer init . && packer build -var source_ami=AMI -var instance_type=TYPE .

variable "source_ami" {
  type        = string
  description = "An image that has your service, and the kernel that was measured"
}

variable "instance_type" {
  type        = string
  description = "The type that was measured, and that the clones will have"
}

variable "ssh_username" {
  type    = string
  default = "admin"
}

# Any builder will do that boots the machine.
source "amazon-ebs" "api" {
  ami_name      = "api-{{timestamp}}"
  source_ami    = var.source_ami
  instance_type = var.instance_type
  ssh_username  = var.ssh_username
}

build {
  sources = ["source.amazon-ebs.api"]

  # This comes last, so that no later step replaces the kernel, a unit or the firewall.
  provisioner "ansible" {
    playbook_file = "${path.root}/bake.yml"
    user          = var.ssh_username
    # A firewall change is confirmed over a new connection, and Packer's proxy would reuse its old one.
    use_proxy = false
    extra_arguments = [
      "--limit", "default",
      "-e", "@${path.root}/variables.yml",
      "-e", "@${path.root}/decision.yml",
    ]
  }
}
