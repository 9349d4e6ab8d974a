"""The locally-laterally connected ResNet18."""
