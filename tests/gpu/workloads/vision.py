"""A torchvision training loop, fed by spawned DataLoader workers."""

import torch
import torchvision


def main():
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    images = torchvision.datasets.FakeData(768, (3, 128, 128), 10, torchvision.transforms.ToTensor())
    loader = torch.utils.data.DataLoader(images, 64, num_workers=2, pin_memory=True, multiprocessing_context="spawn")
    model = torchvision.models.resnet18(num_classes=10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for inputs, labels in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs.cuda(non_blocking=True)), labels.cuda(non_blocking=True))
        loss.backward()
        optimizer.step()
        print(loss.item().hex())


if __name__ == "__main__":
    main()
